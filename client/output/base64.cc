// By libsodium, since OpenSSL's base64 indexes a table by the data.
#include "output/base64.h"

#include <sodium/utils.h>

namespace pqkx::output {

SecretBytes SecretToBase64(ByteView secret) {
  SecretBytes text(sodium_base64_encoded_len(secret.size(), sodium_base64_VARIANT_ORIGINAL));
  sodium_bin2base64(reinterpret_cast<char*>(text.Expose().data()), text.size(), secret.data(),
                    secret.size(), sodium_base64_VARIANT_ORIGINAL);
  return SecretBytes(text.Expose().first(text.size() - 1));  // It ends with a zero byte.
}

std::optional<SecretBytes> SecretFromBase64(ByteView text, size_t size) {
  SecretBytes secret(size);
  sodium_base642bin(secret.Expose().data(), size, reinterpret_cast<const char*>(text.data()),
                    text.size(), nullptr, nullptr, nullptr, sodium_base64_VARIANT_ORIGINAL);
  // This catches a failure, a short text, and the bytes above 127 that libsodium 1.0.18 accepts.
  if (!ConstantTimeEqual(SecretToBase64(secret.Expose()).Expose(), text)) return std::nullopt;
  return secret;
}

}  // namespace pqkx::output
