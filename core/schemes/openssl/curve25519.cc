#include "schemes/openssl/curve25519.h"

#include <openssl/core_names.h>
#include <openssl/err.h>

#include "schemes/openssl/library.h"

namespace pqkx::openssl {
namespace {

// Null on failure. The context is kept, because making one looks the algorithm up under a lock.
Key ImportX25519(const X25519Job& job) {
  thread_local const KeyContext context = [] {
    KeyContext made(EVP_PKEY_CTX_new_from_name(nullptr, "X25519", nullptr));
    return made && EVP_PKEY_fromdata_init(made.get()) == 1 ? std::move(made) : nullptr;
  }();
  const auto field = [](const char* name, const uint8_t* bytes) {
    if (bytes == nullptr) return OSSL_PARAM_construct_end();
    return OSSL_PARAM_construct_octet_string(name, const_cast<uint8_t*>(bytes), kX25519Bytes);
  };
  OSSL_PARAM parameters[] = {field(OSSL_PKEY_PARAM_PRIV_KEY, job.scalar),
                             field(OSSL_PKEY_PARAM_PUB_KEY, job.point), OSSL_PARAM_construct_end()};
  EVP_PKEY* key = nullptr;
  if (context) EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters);
  return Key(key);
}

// Given a scalar alone, OpenSSL works out its public value. An agreement has no use for that, so
// one key holds the scalar and the peer's point, and is its own peer.
[[gnu::noinline]] bool RunX25519(const X25519Job& job) {
  const Key key = ImportX25519(job);
  size_t size = kX25519Bytes;
  if (!key) return false;
  if (job.point == nullptr) return EVP_PKEY_get_raw_public_key(key.get(), job.result, &size) == 1;
  const KeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, key.get(), nullptr));
  if (!context || EVP_PKEY_derive_init(context.get()) != 1 ||
      EVP_PKEY_derive_set_peer_ex(context.get(), key.get(), /*validate_peer=*/0) != 1) {
    return false;
  }
  if (EVP_PKEY_derive(context.get(), job.result, &size) != 1) {  // It refuses a result of zero.
    ERR_clear_error();
    Wipe(job.result, kX25519Bytes);
  }
  return true;
}

}  // namespace

bool X25519(const X25519Job* jobs, size_t count) {
  for (const X25519Job& job : std::span(jobs, count)) {
    if (RunX25519(job)) continue;
    ERR_clear_error();
    return false;
  }
  return true;
}

}  // namespace pqkx::openssl
