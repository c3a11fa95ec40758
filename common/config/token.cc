// After kTokenStart, in hex: the size of all this in two bytes, the hub's fingerprint, its name and
// settings with a line for each, the secret, and a checksum.
#include "pqkx/config/token.h"
#include "pqkx/config/retired_schemes.h"

#include <algorithm>

namespace pqkx::config {
namespace {

constexpr size_t kSizeBytes = 2;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kSettingsAt = kSizeBytes + sizeof(Fingerprint);
constexpr size_t kAfterSettings = Enrolment::kSecretSize + kChecksumBytes;

Error BadToken(const auto&... parts) { return Error(Reason::kInvalidArgument, parts...); }

Bytes ChecksumOf(ByteView token) {
  const auto digest = Fingerprint::Of(token.first(token.size() - kChecksumBytes)).bytes;
  return {digest.begin(), digest.begin() + kChecksumBytes};
}

// No branch here tells one digit from another.
bool IsHexDigit(uint8_t letter) {
  return (int{unsigned(letter - '0') < 10} | int{unsigned((letter | 0x20) - 'a') < 6}) != 0;
}

// What mail programs and word processors put into a long line.
bool IsFiller(uint8_t letter) {
  return letter <= ' ' || letter > '~' || letter == '>' || letter == '=' || letter == '-' ||
         letter == '\\';
}

// What follows the first kTokenStart in `text`, in either letter case.
std::optional<ByteView> AfterTokenStart(ByteView text) {
  const auto found = std::ranges::search(
      text, kTokenStart, [](uint8_t one, char other) { return (one | 0x20) == (other | 0x20); });
  if (found.empty()) return std::nullopt;
  return ByteView(found.end(), text.end());
}

// Up to the first letter that is neither a digit nor a filler.
SecretBytes LeadingDigits(ByteView text) {
  SecretBytes digits(text.size());
  size_t count = 0;
  for (const uint8_t letter : text) {
    if (IsHexDigit(letter)) {
      digits.Expose()[count++] = letter;
    } else if (!IsFiller(letter)) {
      break;
    }
  }
  return SecretBytes(digits.Expose().first(count));
}

Result<Peer> ParseHub(ByteView fingerprint, std::string_view lines) {
  const auto next_line = [&lines] {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    return line;
  };
  Peer hub{.name = PQKX_TRY(ParsePeerName(next_line()))};
  std::ranges::copy(fingerprint, hub.fingerprint.bytes.begin());
  for (const std::string_view key : kTokenSettings) {
    const std::string_view line = next_line();
    if (key == "scheme" && IsRetired(line)) {
      hub.scheme = PQKX_TRY(ParseStoredScheme(line));
    } else if (!line.empty()) {
      PQKX_TRY(PeerSettingNamed(key).set(hub, line));
    }
  }
  if (!lines.empty() || hub.endpoints.empty() || FindUnmetNeed(hub))
    return BadToken("its settings");
  return hub;
}

Result<Token> ParseDigits(const SecretBytes& digits) {
  const std::string_view hex = AsText(digits.Expose());
  const Bytes size = FromHex(hex.substr(0, std::min(2 * kSizeBytes, hex.size() / 2 * 2))).value();
  const size_t bytes = size.size() == kSizeBytes ? size[0] << 8 | size[1] : SIZE_MAX / 2;
  if (hex.size() < 2 * bytes) {
    return BadToken("the token is cut short: it breaks off after ", kTokenStart.size() + hex.size(),
                    " characters; copy all of it again");
  }
  const SecretBytes decoded = SecretFromHex(hex.substr(0, 2 * bytes)).value();
  const ByteView token = decoded.Expose();
  if (bytes < kSettingsAt + kAfterSettings ||
      !ConstantTimeEqual(ChecksumOf(token), token.last(kChecksumBytes))) {
    return BadToken("the token is damaged: its checksum is wrong; copy all of it again");
  }
  auto hub = ParseHub(token.first(kSettingsAt).subspan(kSizeBytes),
                      AsText(token.first(bytes - kAfterSettings).subspan(kSettingsAt)));
  if (!hub)
    return BadToken("this release cannot use the token's settings (", hub.error().message(),
                    "); upgrade pqkx, or ask for a new token");
  return Token{SecretBytes(token.last(kAfterSettings).first(Enrolment::kSecretSize)),
               *std::move(hub)};
}

}  // namespace

SecretBytes TokenText(const Token& token) {
  std::string settings = token.hub.name;
  for (const std::string_view key : kTokenSettings) {
    const auto text = PeerSettingNamed(key).text;
    settings += '\n' + (text(token.hub) == text(Peer()) ? "" : text(token.hub));
  }
  settings.erase(settings.find_last_not_of('\n') + 1);

  SecretBytes bytes(kSettingsAt + settings.size() + kAfterSettings);
  const std::array size{static_cast<uint8_t>(bytes.size() >> 8),
                        static_cast<uint8_t>(bytes.size())};
  auto rest = bytes.Expose().begin();
  for (const ByteView part : {ByteView(size), ByteView(token.hub.fingerprint.bytes),
                              AsBytes(settings), token.secret.Expose()}) {
    rest = std::ranges::copy(part, rest).out;
  }
  std::ranges::copy(ChecksumOf(bytes.Expose()), rest);

  const SecretBytes hex = SecretToHex(bytes.Expose());
  SecretBytes text(kTokenStart.size() + hex.size());
  std::ranges::copy(hex.Expose(), std::ranges::copy(kTokenStart, text.Expose().begin()).out);
  return text;
}

Result<Token> ParseToken(ByteView text) {
  SecretBytes narrowed(text.size());
  const ByteView all(narrowed.Expose().begin(),
                     std::ranges::remove_copy(text, narrowed.Expose().begin(), 0).out);
  std::optional<Result<Token>> found;
  for (auto rest = AfterTokenStart(all); rest; rest = AfterTokenStart(*rest)) {
    Result<Token> token = ParseDigits(LeadingDigits(*rest));
    if (!found || (!*found && token)) {
      found.emplace(std::move(token));
    } else if (token && !ConstantTimeEqual(token->secret.Expose(), (*found)->secret.Expose())) {
      return BadToken("there are two different tokens; give only one");
    }
  }
  if (found) return *std::move(found);
  return BadToken("there is no token; expected what `pqkx invite` prints, which begins with ",
                  kTokenStart);
}

bool ShowsToken(std::string_view text) {
  const auto rest = AfterTokenStart(AsBytes(text));
  return rest && LeadingDigits(*rest).size() > 2 * kSettingsAt;
}

}  // namespace pqkx::config
