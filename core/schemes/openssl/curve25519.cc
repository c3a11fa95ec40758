#include "schemes/openssl/curve25519.h"

#include <openssl/core_names.h>
#include <openssl/err.h>

#include <algorithm>

#include "common/declassify.h"

namespace pqkx::openssl {
namespace {

// Null on failure. The context is kept, because making one looks the algorithm up under a lock.
Key ImportX25519(const char* field, int selection, ByteView bytes) {
  thread_local const KeyContext context = [] {
    KeyContext made(EVP_PKEY_CTX_new_from_name(nullptr, "X25519", nullptr));
    return made && EVP_PKEY_fromdata_init(made.get()) == 1 ? std::move(made) : nullptr;
  }();
  OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_octet_string(field, const_cast<uint8_t*>(bytes.data()), bytes.size()),
      OSSL_PARAM_construct_end()};
  EVP_PKEY* key = nullptr;
  if (context) EVP_PKEY_fromdata(context.get(), &key, selection, parameters);
  return Key(key);
}

}  // namespace

Result<X25519Point> X25519Point::Parse(ByteView bytes) {
  X25519Point point;
  point.key_ = ImportX25519(OSSL_PKEY_PARAM_PUB_KEY, EVP_PKEY_PUBLIC_KEY, bytes);
  if (!point.key_) return Failure("X25519");
  std::ranges::copy(bytes, point.bytes_.begin());
  return point;
}

Result<X25519Scalar> X25519Scalar::Parse(ByteView bytes) {
  X25519Scalar scalar;
  scalar.key_ = ImportX25519(OSSL_PKEY_PARAM_PRIV_KEY, EVP_PKEY_KEYPAIR, bytes);
  size_t size = scalar.point_.size();
  if (!scalar.key_ ||
      EVP_PKEY_get_raw_public_key(scalar.key_.get(), scalar.point_.data(), &size) != 1) {
    return Failure("X25519");
  }
  Declassify(scalar.point_);
  return scalar;
}

Result<SecretBytes> X25519Scalar::Agree(const X25519Point& peer) const {
  const KeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, key_.get(), nullptr));
  if (!context || EVP_PKEY_derive_init(context.get()) != 1 ||
      EVP_PKEY_derive_set_peer_ex(context.get(), peer.key_.get(), /*validate_peer=*/0) != 1) {
    return Failure("X25519");
  }
  SecretBytes secret(kX25519Bytes);
  size_t size = secret.size();
  if (EVP_PKEY_derive(context.get(), secret.Expose().data(), &size) == 1) return secret;
  ERR_clear_error();
  return Error(Reason::kInvalidArgument,
               "the X25519 value is a point of small order, which no honest peer sends");
}

Result<SecretBytes> X25519Scalar::Agree(ByteView peer) const {
  return Agree(PQKX_TRY(X25519Point::Parse(peer)));
}

}  // namespace pqkx::openssl
