#include "output/base64.h"

#include <algorithm>

namespace pqkx::output {
namespace {

// OpenSSL's encoder indexes a table by the data. This steps from one run of the alphabet to the
// next with masks: (limit - bits) >> 8 is all ones where bits > limit.
uint8_t Base64Digit(int bits) {
  int digit = 'A' + bits;
  digit += ((25 - bits) >> 8) & ('a' - 'Z' - 1);
  digit += ((51 - bits) >> 8) & ('0' - 'z' - 1);
  digit += ((61 - bits) >> 8) & ('+' - '9' - 1);
  digit += ((62 - bits) >> 8) & ('/' - '+' - 1);
  return digit;
}

// Tries every digit. (difference - 1) >> 8 is all ones where the difference is 0.
int Base64Bits(uint8_t digit) {
  int found = 0;
  for (int bits = 0; bits < 64; ++bits) found |= (((Base64Digit(bits) ^ digit) - 1) >> 8) & bits;
  return found;
}

}  // namespace

SecretBytes SecretToBase64(ByteView secret) {
  SecretBytes text((secret.size() + 2) / 3 * 4);
  std::ranges::fill(text.Expose(), '=');
  for (size_t bit = 0; bit < 8 * secret.size(); bit += 6) {
    const size_t byte = bit / 8;
    const int pair = secret[byte] << 8 | (byte + 1 < secret.size() ? secret[byte + 1] : 0);
    text.Expose()[bit / 6] = Base64Digit(pair >> (10 - bit % 8) & 63);
  }
  return text;
}

std::optional<SecretBytes> SecretFromBase64(ByteView text, size_t size) {
  if (text.size() != (size + 2) / 3 * 4) return std::nullopt;
  SecretBytes secret(size);
  for (size_t bit = 0; bit < 8 * size; bit += 8) {
    const int pair = Base64Bits(text[bit / 6]) << 6 | Base64Bits(text[bit / 6 + 1]);
    secret.Expose()[bit / 8] = pair >> (4 - bit % 6);
  }
  if (!ConstantTimeEqual(SecretToBase64(secret.Expose()).Expose(), text)) return std::nullopt;
  return secret;
}

}  // namespace pqkx::output
