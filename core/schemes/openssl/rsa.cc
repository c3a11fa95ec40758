// RSA-KEM: a random z below n is sent as z^65537 (RSASVE of SP 800-56B), and the secret is
// SHA3-256(z). The public key is n and the secret key is p then q, high byte first.
// OpenSSL draws its own randomness here, so a run cannot be replayed.
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "kem/kem_parts.h"
#include "schemes/openssl/kems.h"
#include "schemes/openssl/numbers.h"

namespace pqkx {
namespace {

using openssl::Number;
using openssl::SecretNumber;

constexpr int kRsaBits = 3072;
constexpr size_t kRsaBytes = kRsaBits / 8;
constexpr size_t kRsaPrimeBytes = kRsaBytes / 2;

struct RsaField {
  const char* name;
  const Number& value;
};

// Adds the exponent. Null on failure.
openssl::Key ImportRsa(int selection, std::initializer_list<RsaField> fields) {
  const std::unique_ptr<OSSL_PARAM_BLD, openssl::Deleter<OSSL_PARAM_BLD_free>> list(
      OSSL_PARAM_BLD_new());
  if (!list || !OSSL_PARAM_BLD_push_uint(list.get(), OSSL_PKEY_PARAM_RSA_E, RSA_F4)) return nullptr;
  for (const auto& [name, value] : fields) {
    if (!value || !OSSL_PARAM_BLD_push_BN(list.get(), name, value.get())) return nullptr;
  }
  const std::unique_ptr<OSSL_PARAM, openssl::Deleter<OSSL_PARAM_free>> parameters(
      OSSL_PARAM_BLD_to_param(list.get()));
  const openssl::KeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, selection, parameters.get());
  }
  return openssl::Key(key);
}

// Null if p and q do not make a key of the right size. Whether they are prime is not checked.
openssl::Key RsaKeyFromPrimes(ByteView bytes) {
  const Number p = SecretNumber(bytes.first(kRsaPrimeBytes));
  const Number q = SecretNumber(bytes.last(kRsaPrimeBytes));
  const Number e = SecretNumber(std::array<uint8_t, 3>{1, 0, 1});
  const openssl::NumberContext context(BN_CTX_secure_new());
  if (!p || !q || !context || !BN_is_odd(p.get()) || !BN_is_odd(q.get())) return nullptr;
  // Each of these gives null on failure, or if an argument is null.
  const auto times = [&](const Number& a, const Number& b) {
    Number out = SecretNumber();
    if (!out || !a || !b || !BN_mul(out.get(), a.get(), b.get(), context.get())) out.reset();
    return out;
  };
  const auto inverse = [&](const Number& a, const Number& modulus) {
    Number out = SecretNumber();
    if (!out || !a || !modulus || !BN_mod_inverse(out.get(), a.get(), modulus.get(), context.get()))
      out.reset();
    return out;
  };
  const auto less_one = [](const Number& a) {
    Number out = SecretNumber();
    if (!out || !BN_sub(out.get(), a.get(), BN_value_one())) out.reset();
    return out;
  };
  const Number n = times(p, q);
  if (!n || BN_num_bits(n.get()) != kRsaBits) return nullptr;
  return ImportRsa(EVP_PKEY_KEYPAIR,
                   {{OSSL_PKEY_PARAM_RSA_N, n},
                    {OSSL_PKEY_PARAM_RSA_D, inverse(e, times(less_one(p), less_one(q)))},
                    {OSSL_PKEY_PARAM_RSA_FACTOR1, p},
                    {OSSL_PKEY_PARAM_RSA_FACTOR2, q},
                    {OSSL_PKEY_PARAM_RSA_EXPONENT1, inverse(e, less_one(p))},
                    {OSSL_PKEY_PARAM_RSA_EXPONENT2, inverse(e, less_one(q))},
                    {OSSL_PKEY_PARAM_RSA_COEFFICIENT1, inverse(q, p)}});
}

bool ExportRsaField(const openssl::Key& key, const char* name, std::span<uint8_t> out) {
  const Number number = SecretNumber();
  BIGNUM* value = number.get();
  return value && EVP_PKEY_get_bn_param(key.get(), name, &value) == 1 &&
         BN_bn2binpad(value, out.data(), out.size()) > 0;
}

// Null on failure.
openssl::KeyContext StartRsasve(const openssl::Key& key, auto init) {
  openssl::KeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, key.get(), nullptr));
  const bool ready = context && init(context.get(), nullptr) == 1 &&
                     EVP_PKEY_CTX_set_kem_op(context.get(), "RSASVE") == 1;
  return ready ? std::move(context) : nullptr;
}

class RsaPublicKey final : public PublicKey {
 public:
  explicit RsaPublicKey(openssl::Key key) : key_(std::move(key)) {}

  Result<Encapsulation> Encapsulate(Random& /*random*/) const override {
    const auto context = StartRsasve(key_, EVP_PKEY_encapsulate_init);
    Bytes ciphertext(kRsaBytes);
    SecretBytes z(kRsaBytes);
    size_t sizes[] = {ciphertext.size(), z.size()};
    if (!context || EVP_PKEY_encapsulate(context.get(), ciphertext.data(), &sizes[0],
                                         z.Expose().data(), &sizes[1]) != 1) {
      return openssl::Failure("RSA");
    }
    auto secret = PQKX_TRY(openssl::Sha3With256({z.Expose()}));
    return Encapsulation{std::move(ciphertext), std::move(secret)};
  }

 private:
  openssl::Key key_;
};

class RsaSecretKey final : public SecretKey {
 public:
  static Result<KeyPair> Adopt(const KemInfo& info, openssl::Key key) {
    auto made = std::make_unique<RsaSecretKey>(info, std::move(key));
    const auto primes = made->primes_.Expose();
    if (ExportRsaField(made->key_, OSSL_PKEY_PARAM_RSA_N, made->n_) &&
        ExportRsaField(made->key_, OSSL_PKEY_PARAM_RSA_FACTOR1, primes.first(kRsaPrimeBytes)) &&
        ExportRsaField(made->key_, OSSL_PKEY_PARAM_RSA_FACTOR2, primes.last(kRsaPrimeBytes))) {
      return KeyPair{made->n_, std::move(made)};
    }
    return openssl::Failure("RSA");
  }

  RsaSecretKey(const KemInfo& info, openssl::Key key) : SecretKey(info), key_(std::move(key)) {}

  SecretBytes Serialize() const override { return primes_.Clone(); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    if (!std::ranges::lexicographical_compare(ciphertext, n_)) {
      return Refused(info().name, "ciphertext", "it is not below the modulus");
    }
    const auto context = StartRsasve(key_, EVP_PKEY_decapsulate_init);
    SecretBytes z(kRsaBytes);
    size_t size = z.size();
    if (!context || EVP_PKEY_decapsulate(context.get(), z.Expose().data(), &size, ciphertext.data(),
                                         ciphertext.size()) != 1) {
      return openssl::Failure("RSA");
    }
    return openssl::Sha3With256({z.Expose()});
  }

  openssl::Key key_;
  Bytes n_ = Bytes(kRsaBytes);
  SecretBytes primes_{kRsaBytes};
};

class RsaKem final : public Kem {
 public:
  RsaKem()
      : Kem({.name = "rsa-3072",
             .family = "Classical",
             .tier = Tier::kInsecure,
             .notion = Notion::kCca,
             .claimed_security = "128 bits classical",
             .classical_bits = 128,
             .quantum_bits = 0,
             .failure_rate = "0",
             .source = "NIST SP 800-56B revision 2 (2019)",
             .slow = true,
             .sizes = {kRsaBytes, kRsaBytes, kRsaBytes, 32, 0, 0}}) {}

  Result<KeyPair> Generate(Random& /*random*/) const override {
    openssl::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{kRsaBits}));
    if (!key) return openssl::Failure("RSA");
    return RsaSecretKey::Adopt(info(), std::move(key));
  }

 private:
  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView n) const override {
    if (n.front() < 0x80 || n.back() % 2 == 0) {
      return Refused(name(), "public key", "it is not an odd number of 3072 bits");
    }
    const Number modulus(BN_bin2bn(n.data(), n.size(), nullptr));
    auto key = ImportRsa(EVP_PKEY_PUBLIC_KEY, {{OSSL_PKEY_PARAM_RSA_N, modulus}});
    if (!key) return openssl::Failure("RSA");
    return std::make_unique<RsaPublicKey>(std::move(key));
  }

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    auto key = RsaKeyFromPrimes(bytes);
    if (!key) {
      ERR_clear_error();
      return Refused(name(), "secret key", "its halves are not the factors of a modulus");
    }
    auto pair = PQKX_TRY(RsaSecretKey::Adopt(info(), std::move(key)));
    return std::move(pair.secret_key);
  }
};

}  // namespace

std::unique_ptr<Kem> MakeRsa3072() { return std::make_unique<RsaKem>(); }

}  // namespace pqkx
