// X25519 as a KEM: the ciphertext is an ephemeral public value, and the secret is the raw result.
#include "kem/kem_parts.h"
#include "schemes/openssl/curve25519.h"
#include "schemes/openssl/kems.h"

namespace pqkx {
namespace {

using openssl::kX25519Bytes;
using openssl::X25519Point;
using openssl::X25519Scalar;

class X25519PublicKey final : public PublicKey {
 public:
  explicit X25519PublicKey(X25519Point point) : point_(std::move(point)) {}

  Result<Encapsulation> Encapsulate(Random& random) const override {
    const auto coins = PQKX_TRY(Draw(random, kX25519Bytes));
    const auto ephemeral = PQKX_TRY(X25519Scalar::Parse(coins.Expose()));
    auto secret = PQKX_TRY(ephemeral.Agree(point_));
    return Encapsulation{Joined({ephemeral.point()}), std::move(secret)};
  }

 private:
  X25519Point point_;
};

class X25519SecretKey final : public SecretKey {
 public:
  X25519SecretKey(const KemInfo& info, ByteView bytes, X25519Scalar scalar)
      : SecretKey(info), bytes_(bytes), scalar_(std::move(scalar)) {}

  SecretBytes Serialize() const override { return bytes_.Clone(); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    return scalar_.Agree(ciphertext);
  }

  SecretBytes bytes_;
  X25519Scalar scalar_;
};

class X25519Kem final : public SeededKem {
 public:
  X25519Kem()
      : SeededKem({.name = "x25519",
                   .family = "Classical",
                   .tier = Tier::kInsecure,
                   .notion = Notion::kCpa,
                   .claimed_security = "about 128 bits classical",
                   .classical_bits = 126,
                   .quantum_bits = 0,
                   .failure_rate = "0",
                   .source = "RFC 7748",
                   .sizes = {kX25519Bytes, kX25519Bytes, kX25519Bytes, kX25519Bytes, kX25519Bytes,
                             kX25519Bytes}}) {}

 private:
  Result<KeyPair> Expand(ByteView seed) const override {
    auto scalar = PQKX_TRY(X25519Scalar::Parse(seed));
    return KeyPair{Joined({scalar.point()}),
                   std::make_unique<X25519SecretKey>(info(), seed, std::move(scalar))};
  }

  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    auto point = PQKX_TRY(X25519Point::Parse(bytes));
    return std::make_unique<X25519PublicKey>(std::move(point));
  }
};

}  // namespace

std::unique_ptr<Kem> MakeX25519() { return std::make_unique<X25519Kem>(); }

}  // namespace pqkx
