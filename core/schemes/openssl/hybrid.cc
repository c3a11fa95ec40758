// x25519+NAME (docs/protocol.md). NAME's part comes first in keys and ciphertexts.
// A secret key is stored as NAME's, then the X25519 scalar, then the public key, which is hashed
// into every secret and cannot be derived from every scheme's secret key.
#include <algorithm>

#include "common/declassify.h"
#include "kem/kem_parts.h"
#include "schemes/openssl/kems.h"
#include "schemes/openssl/library.h"

namespace pqkx {
namespace {

Result<SecretBytes> HybridSecret(const SecretBytes& first, const SecretBytes& second,
                                 ByteView ciphertext, ByteView public_key) {
  return openssl::Sha3With256(
      {AsBytes("pqkx/1 hybrid"), first.Expose(), second.Expose(), ciphertext, public_key});
}

class HybridPublicKey final : public PublicKey {
 public:
  HybridPublicKey(std::unique_ptr<PublicKey> first, std::unique_ptr<PublicKey> second,
                  ByteView bytes)
      : first_(std::move(first)), second_(std::move(second)), bytes_(Joined({bytes})) {}

  Result<Encapsulation> Encapsulate(Random& random) const override {
    const auto first = PQKX_TRY(first_->Encapsulate(random));
    const auto second = PQKX_TRY(second_->Encapsulate(random));
    Bytes ciphertext = Joined({first.ciphertext, second.ciphertext});
    auto secret = PQKX_TRY(HybridSecret(first.secret, second.secret, ciphertext, bytes_));
    return Encapsulation{std::move(ciphertext), std::move(secret)};
  }

 private:
  std::unique_ptr<PublicKey> first_;
  std::unique_ptr<PublicKey> second_;
  Bytes bytes_;
};

class HybridSecretKey final : public SecretKey {
 public:
  HybridSecretKey(const KemInfo& info, std::unique_ptr<SecretKey> first,
                  std::unique_ptr<SecretKey> second, size_t first_ciphertext, ByteView public_key)
      : SecretKey(info),
        first_(std::move(first)),
        second_(std::move(second)),
        first_ciphertext_(first_ciphertext),
        public_key_(Joined({public_key})) {}

  SecretBytes Serialize() const override {
    const SecretBytes first = first_->Serialize();
    const SecretBytes second = second_->Serialize();
    SecretBytes bytes(info().sizes.secret_key);
    auto next = bytes.Expose().begin();
    for (const ByteView part : {first.Expose(), second.Expose(), ByteView(public_key_)}) {
      next = std::ranges::copy(part, next).out;
    }
    return bytes;
  }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    const auto first = PQKX_TRY(first_->Decapsulate(ciphertext.first(first_ciphertext_)));
    const auto second = PQKX_TRY(second_->Decapsulate(ciphertext.subspan(first_ciphertext_)));
    return HybridSecret(first, second, ciphertext, public_key_);
  }

  std::unique_ptr<SecretKey> first_;
  std::unique_ptr<SecretKey> second_;
  size_t first_ciphertext_;
  Bytes public_key_;
};

// Like its X25519 part, a hybrid's secret key decapsulates once: no more is claimed for it.
KemInfo HybridInfo(KemInfo info, const KemInfo& x25519) {
  info.claimed_security = "that of the stronger of " + info.name + " and X25519";
  info.name = x25519.name + "+" + info.name;
  info.family = "Hybrid";
  info.tier = info.tier == Tier::kInsecure ? Tier::kInsecure : Tier::kResearch;
  info.notion = Notion::kCpa;
  info.classical_bits = std::max(info.classical_bits, x25519.classical_bits);
  info.source += ", with " + x25519.source;
  KemSizes& sizes = info.sizes;
  sizes.public_key += x25519.sizes.public_key;
  sizes.secret_key += x25519.sizes.secret_key + sizes.public_key;
  sizes.ciphertext += x25519.sizes.ciphertext;
  sizes.shared_secret = 32;
  if (sizes.seed != 0) sizes.seed += x25519.sizes.seed;
  if (sizes.coins != 0) sizes.coins += x25519.sizes.coins;
  return info;
}

class Hybrid final : public Kem {
 public:
  Hybrid(const Kem& first, const Kem& second)
      : Kem(HybridInfo(first.info(), second.info())), first_(first), second_(second) {}

  Result<KeyPair> Generate(Random& random) const override {
    auto first = PQKX_TRY(first_.Generate(random));
    auto second = PQKX_TRY(second_.Generate(random));
    const Bytes public_key = Joined({first.public_key, second.public_key});
    return KeyPair{public_key,
                   Both(std::move(first.secret_key), std::move(second.secret_key), public_key)};
  }

 private:
  std::unique_ptr<SecretKey> Both(std::unique_ptr<SecretKey> first,
                                  std::unique_ptr<SecretKey> second, ByteView public_key) const {
    return std::make_unique<HybridSecretKey>(info(), std::move(first), std::move(second),
                                             first_.info().sizes.ciphertext, public_key);
  }

  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    const size_t cut = first_.info().sizes.public_key;
    auto first = PQKX_TRY(first_.ParsePublicKey(bytes.first(cut)));
    auto second = PQKX_TRY(second_.ParsePublicKey(bytes.subspan(cut)));
    return std::make_unique<HybridPublicKey>(std::move(first), std::move(second), bytes);
  }

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    const size_t cut = first_.info().sizes.secret_key;
    auto first = PQKX_TRY(first_.ParseSecretKey(bytes.first(cut)));
    auto second =
        PQKX_TRY(second_.ParseSecretKey(bytes.subspan(cut, second_.info().sizes.secret_key)));
    const ByteView public_key = bytes.last(info().sizes.public_key);
    Declassify(public_key);
    return Both(std::move(first), std::move(second), public_key);
  }

  const Kem& first_;
  const Kem& second_;
};

}  // namespace

std::unique_ptr<Kem> MakeHybrid(const Kem& kem, const Kem& x25519) {
  return std::make_unique<Hybrid>(kem, x25519);
}

}  // namespace pqkx
