// One peer's fields, and its file.
#include <net/if.h>

#include "common/config/toml_reader.h"
#include "common/config/typed_text.h"
#include "pqkx/config/duration.h"
#include "pqkx/config/peers.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

constexpr size_t kLongestPeerName = 64;
constexpr std::chrono::seconds kShortestRotation{1};
constexpr std::chrono::seconds kLongestRotation = std::chrono::days(7);

Result<std::string> ParseInterfaceName(std::string_view text) {
  text = Trimmed(text);
  if (IsWord(text, "_=+.-") && text.size() < IFNAMSIZ) return std::string(text);
  return Error(Reason::kInvalidArgument,
               "an interface name is 1 to 15 letters, digits or any of _=+.-, such as wg0");
}

// The text is never quoted: it might be a private key, given by mistake.
Result<std::string> ParseWireGuardKey(std::string_view text) {
  constexpr std::string_view kBase64 =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  text = Trimmed(text);
  // 32 bytes fill 43 digits but for two bits, which `wg` wants to be zero.
  if (text.size() == 44 && text.find_first_not_of(kBase64) == 43 && text[43] == '=' &&
      kBase64.find(text[42]) % 4 == 0) {
    return std::string(text);
  }
  return Error(Reason::kInvalidArgument,
               "a WireGuard public key is 44 characters of base64, as `wg show` prints it");
}

}  // namespace

Result<std::string> ParsePeerName(std::string_view text) {
  if (IsWord(text, "._-") && text.size() <= kLongestPeerName) return std::string(text);
  return Error(Reason::kInvalidArgument, Quoted(text), " cannot name a peer; use 1 to ",
               kLongestPeerName, " letters, digits, '.', '_' or '-', with a letter or digit first");
}

Result<client::Address> ParseEndpoint(std::string_view text) {
  return client::Address::Parse(Trimmed(text));
}

Result<std::string> ParsePeerScheme(std::string_view text) {
  const auto kem = PQKX_TRY(FindKem(Trimmed(text)));
  const KemInfo& info = kem->info();
  if (info.tier != Tier::kInsecure) return info.name;
  return Error(Reason::kInvalidArgument, info.name, " is insecure, and only for measurement; use ",
               kDefaultScheme, " or another of `pqkx schemes`");
}

Result<std::chrono::seconds> ParseRotation(std::string_view text) {
  const auto interval = PQKX_TRY(ParseDuration(text));
  const auto whole = std::chrono::floor<std::chrono::seconds>(interval);
  if (whole == interval && whole >= kShortestRotation && whole <= kLongestRotation) return whole;
  return Error(Reason::kInvalidArgument, "the interval must be whole seconds from 1s to 7d, not ",
               Quoted(text));
}

Result<WireGuardPeer> ParseWireGuardPeer(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    return Error(Reason::kInvalidArgument,
                 "expected INTERFACE:PUBLIC_KEY, such as wg0: and then the other host's key");
  }
  const auto interface = PQKX_TRY(ParseInterfaceName(text.substr(0, colon)));
  const auto public_key = PQKX_TRY(ParseWireGuardKey(text.substr(colon + 1)));
  return WireGuardPeer{interface, public_key};
}

Result<Peer> ParsePeer(std::string_view toml, const std::filesystem::path& path) {
  const auto name = ParsePeerName(path.stem().string());
  if (!name) {
    return Error(Reason::kInvalidArgument, "rename the file ", Quoted(path.filename().string()),
                 " in ", path.parent_path().string(), ": ", name.error().message());
  }
  auto reader = PQKX_TRY(TomlReader::Parse(toml, path));

  Peer peer{.name = *name};
  reader.ReadText("fingerprint", Fingerprint::Parse, peer.fingerprint);
  reader.ReadText("endpoint", ParseEndpoint, peer.endpoint);
  reader.ReadText("scheme", ParsePeerScheme, peer.scheme);
  reader.ReadText("rotate", ParseRotation, peer.rotate);
  reader.ReadText("wireguard", ParseWireGuardPeer, peer.wireguard);
  if (!reader.Has("fingerprint")) {
    reader.Refuse("fingerprint", "it is missing; add what `pqkx id` prints on that host");
  }
  if (peer.rotate && !peer.endpoint) {
    reader.Refuse("rotate", "the host that rotates calls the other, so add an endpoint");
  }
  PQKX_TRY(reader.Finish());
  return peer;
}

// No field's parser lets through a character that TOML would have to escape.
std::string PeerText(const Peer& peer) {
  std::string text = "version = " + std::to_string(kFormatVersion) + "\n";
  const auto add = [&](const std::string& name, const std::string& value) {
    text += name + " = \"" + value + "\"\n";
  };
  add("fingerprint", peer.fingerprint.ToHex());
  if (peer.endpoint) add("endpoint", peer.endpoint->ToString());
  add("scheme", peer.scheme);
  if (peer.rotate) add("rotate", DurationText(*peer.rotate));
  if (peer.wireguard) add("wireguard", peer.wireguard->ToString());
  return text;
}

}  // namespace pqkx::config
