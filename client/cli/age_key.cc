#include "cli/age_key.h"

#include <array>
#include <optional>

#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

constexpr size_t kBech32ChecksumDigits = 6;

uint32_t NextBech32Checksum(uint32_t checksum, uint32_t value) {
  constexpr std::array<uint32_t, 5> kGenerator{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                               0x2a1462b3};
  uint32_t next = (checksum & 0x1ffffff) << 5 ^ value;
  for (size_t bit = 0; bit < kGenerator.size(); ++bit) {
    next ^= kGenerator[bit] & -(checksum >> (25 + bit) & 1);
  }
  return next;
}

// Tries every digit, since this one may be a secret's. Any other character counts as 0.
uint32_t Bech32Value(uint8_t digit) {
  constexpr std::string_view kDigits = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
  uint32_t found = 0;
  for (uint32_t value = 0; value < kDigits.size(); ++value) {
    const uint32_t difference = static_cast<uint8_t>(kDigits[value]) ^ (digit | 0x20U);
    found |= (difference - 1) >> 8 & value;
  }
  return found;
}

// `digits` follow `name` and its separator. None if they are too few, or their checksum is wrong.
std::optional<SecretBytes> FromBech32(std::string_view name, std::string_view digits, size_t size) {
  const size_t count = (8 * size + 4) / 5 + kBech32ChecksumDigits;
  if (digits.size() < count) return std::nullopt;
  uint32_t checksum = 1;
  for (const char letter : name) checksum = NextBech32Checksum(checksum, letter >> 5);
  checksum = NextBech32Checksum(checksum, 0);
  for (const char letter : name) checksum = NextBech32Checksum(checksum, letter & 31);

  SecretBytes bytes(size);
  for (size_t at = 0; at < count; ++at) {
    const uint32_t value = Bech32Value(digits[at]);
    checksum = NextBech32Checksum(checksum, value);
    for (size_t bit = 5 * at; bit < 5 * at + 5 && bit < 8 * size; ++bit) {
      bytes.Expose()[bit / 8] |= (value >> (5 * at + 4 - bit) & 1) << (7 - bit % 8);
    }
  }
  if (checksum != 1) return std::nullopt;
  return bytes;
}

Result<SecretBytes> DecodeAgeKey(ByteView file, const std::string& name, std::string_view kind,
                                 size_t size) {
  const std::string start = name + "1";
  const size_t at = AsText(file).find(start);
  if (at == std::string_view::npos) {
    return Error(Reason::kInvalidArgument, "it holds keys of age, but no X-Wing ", kind,
                 ", which starts with ", start, "; `age-keygen -pq` makes one");
  }
  const std::string_view rest = AsText(file).substr(at + start.size());
  auto key = FromBech32(ToLower(name), rest, size);
  if (!key) {
    return Error(Reason::kInvalidArgument, "its age ", kind,
                 " is damaged or cut short; copy it again, on one line");
  }
  if (rest.find(start, 8 * size / 5) != std::string_view::npos) {
    return Error(Reason::kInvalidArgument, "it holds more than one age ", kind, "; keep just one");
  }
  return *std::move(key);
}

}  // namespace

bool HoldsAgeKeys(ByteView file) {
  // Base64 can spell "age1" by chance, so that counts only at the start or after a comment.
  const std::string_view text = AsText(file);
  return text.find("AGE-SECRET-KEY-") != std::string_view::npos ||
         text.find("age1pq1") != std::string_view::npos || text.starts_with("age1") ||
         (text.starts_with('#') && text.find("\nage1") != std::string_view::npos);
}

Result<SecretBytes> DecodeAgeRecipient(ByteView file, const Kem& x_wing) {
  return DecodeAgeKey(file, "age1pq", "recipient", x_wing.info().sizes.public_key);
}

Result<SecretBytes> DecodeAgeIdentity(ByteView file, const Kem& x_wing) {
  return DecodeAgeKey(file, "AGE-SECRET-KEY-PQ-", "identity", x_wing.info().sizes.secret_key);
}

}  // namespace pqkx::cli
