// Library hex routines index a table by the data, which a secret must not do.
#include "pqkx/bytes.h"

#include <openssl/crypto.h>

#include "common/declassify.h"
#include "pqkx/secret.h"

namespace pqkx {
namespace {

// All ones if low <= x <= high, else zero.
int InRange(int x, int low, int high) { return ((low - 1 - x) & (x - high - 1)) >> 16; }

uint8_t Digit(int nibble) { return '0' + nibble + (InRange(nibble, 10, 15) & ('a' - '0' - 10)); }

// Negative if `digit` is not one.
int Nibble(uint8_t digit) {
  const int letter = digit | ('a' - 'A');
  const int is_number = InRange(digit, '0', '9');
  const int is_letter = InRange(letter, 'a', 'f');
  return (is_number & (digit - '0')) | (is_letter & (letter - 'a' + 10)) | ~(is_number | is_letter);
}

}  // namespace

SecretBytes SecretToHex(ByteView secret) {
  SecretBytes hex(2 * secret.size());
  for (size_t i = 0; i < secret.size(); ++i) {
    hex.Expose()[2 * i] = Digit(secret[i] >> 4);
    hex.Expose()[2 * i + 1] = Digit(secret[i] & 15);
  }
  return hex;
}

Result<SecretBytes> SecretFromHex(std::string_view hex) {
  if (hex.size() % 2 != 0) {
    return Error(Reason::kInvalidArgument, "hex needs two digits a byte, but there are ",
                 hex.size(), " characters");
  }
  SecretBytes bytes(hex.size() / 2);
  int all = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int byte = (Nibble(hex[2 * i]) << 4) | Nibble(hex[2 * i + 1]);
    all |= byte;
    bytes.Expose()[i] = byte;
  }
  if (Declassified(all >> 16) != 0) {
    return Error(Reason::kInvalidArgument, "hex may hold only 0-9, a-f and A-F");
  }
  return bytes;
}

std::string ToHex(ByteView bytes) { return std::string(AsText(SecretToHex(bytes).Expose())); }

Result<Bytes> FromHex(std::string_view hex) {
  const auto bytes = PQKX_TRY(SecretFromHex(hex));
  return Bytes(bytes.Expose().begin(), bytes.Expose().end());
}

bool ConstantTimeEqual(ByteView a, ByteView b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace pqkx
