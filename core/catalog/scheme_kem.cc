#include "catalog/scheme_kem.h"

#include "common/declassify.h"
#include "kem/kem_parts.h"

namespace pqkx {
namespace {

// Aligned by hand: the allocator's own aligned path is several times slower.
template <typename Allocator>
class KeyStorage {
 public:
  explicit KeyStorage(size_t size)
      : size_(size + Scheme::kKeyAlignment), block_(Allocator().allocate(size_)), start_(block_) {
    size_t space = size_;
    std::align(Scheme::kKeyAlignment, size, start_, space);
  }
  KeyStorage(const KeyStorage&) = delete;
  KeyStorage& operator=(const KeyStorage&) = delete;
  ~KeyStorage() { Allocator().deallocate(block_, size_); }

  void* get() const { return start_; }

 private:
  size_t size_;
  uint8_t* block_;
  void* start_;
};

class SchemePublicKey final : public PublicKey {
 public:
  explicit SchemePublicKey(const Scheme& scheme)
      : scheme_(scheme), storage_(scheme.public_storage) {}

  void* storage() { return storage_.get(); }

  Result<Encapsulation> Encapsulate(Random& random) const override {
    const auto coins = PQKX_TRY(Draw(random, scheme_.sizes.coins));
    Encapsulation out{Bytes(scheme_.sizes.ciphertext), SecretBytes(scheme_.sizes.shared_secret)};
    scheme_.encapsulate(storage_.get(), coins.Expose().data(), out.ciphertext.data(),
                        out.secret.Expose().data());
    Declassify(out.ciphertext);
    return out;
  }

 private:
  const Scheme& scheme_;
  KeyStorage<std::allocator<uint8_t>> storage_;
};

class SchemeSecretKey final : public SecretKey {
 public:
  SchemeSecretKey(const KemInfo& info, const Scheme& scheme)
      : SecretKey(info), scheme_(scheme), storage_(scheme.secret_storage) {}
  ~SchemeSecretKey() override { Wipe(storage_.get(), scheme_.secret_storage); }

  void* storage() { return storage_.get(); }

  SecretBytes Serialize() const override {
    SecretBytes bytes(scheme_.sizes.secret_key);
    scheme_.serialize(storage_.get(), bytes.Expose().data());
    return bytes;
  }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    SecretBytes secret(scheme_.sizes.shared_secret);
    const auto why = scheme_.decapsulate(storage_.get(), ciphertext.data(), secret.Expose().data());
    if (why != nullptr) return Refused(scheme_.facts.name, "ciphertext", why);
    return secret;
  }

  const Scheme& scheme_;
  KeyStorage<SecretAllocator<uint8_t>> storage_;
};

class SchemeKem final : public Kem {
 public:
  SchemeKem(const Family& family, const Scheme& scheme)
      : Kem({.name = scheme.facts.name,
             .family = family.name,
             .tier = scheme.facts.tier,
             .notion = scheme.facts.notion,
             .claimed_security = scheme.facts.claimed_security,
             .classical_bits = scheme.facts.classical_bits,
             .quantum_bits = scheme.facts.quantum_bits,
             .failure_rate = scheme.facts.failure_rate,
             .source = family.source,
             .slow = scheme.facts.slow,
             .sizes = scheme.sizes}),
        scheme_(scheme) {}

  Result<KeyPair> Generate(Random& random) const override {
    const auto seed = PQKX_TRY(Draw(random, scheme_.sizes.seed));
    auto key = std::make_unique<SchemeSecretKey>(info(), scheme_);
    Bytes public_key(scheme_.sizes.public_key);
    scheme_.generate(seed.Expose().data(), key->storage(), public_key.data());
    Declassify(public_key);
    return KeyPair{std::move(public_key), std::move(key)};
  }

 private:
  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    auto key = std::make_unique<SchemePublicKey>(scheme_);
    const auto why = scheme_.parse_public(bytes.data(), key->storage());
    if (why != nullptr) return Refused(scheme_.facts.name, "public key", why);
    return key;
  }

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    auto key = std::make_unique<SchemeSecretKey>(info(), scheme_);
    const auto why = scheme_.parse_secret(bytes.data(), key->storage());
    if (why != nullptr) return Refused(scheme_.facts.name, "secret key", why);
    return key;
  }

  const Scheme& scheme_;
};

}  // namespace

std::unique_ptr<Kem> MakeKem(const Family& family, const Scheme& scheme) {
  return std::make_unique<SchemeKem>(family, scheme);
}

}  // namespace pqkx
