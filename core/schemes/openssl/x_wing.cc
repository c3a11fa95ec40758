// X-Wing (draft-connolly-cfrg-xwing-kem-10): ML-KEM-768 and X25519, safe while either is.
// That is an individual draft; the CFRG's own calls the same construction MLKEM768-X25519.
// Refusing an all-zero X25519 result is our addition. No honest key or ciphertext gives one.
#include "kem/kem_parts.h"
#include "schemes/openssl/curve25519.h"
#include "schemes/openssl/kems.h"

namespace pqkx {
namespace {

using openssl::kX25519Bytes;
using openssl::X25519Point;
using openssl::X25519Scalar;

Result<SecretBytes> Combiner(const SecretBytes& ss_m, const Result<SecretBytes>& ss_x,
                             ByteView ct_x, ByteView pk_x) {
  if (!ss_x) return ss_x.error();
  return openssl::Sha3With256({ss_m.Expose(), ss_x->Expose(), ct_x, pk_x, AsBytes(R"(\.//^\)")});
}

// Keys, ciphertexts and seeds all end with their X25519 part.
ByteView MlKemPart(ByteView bytes) { return bytes.first(bytes.size() - kX25519Bytes); }
ByteView X25519Part(ByteView bytes) { return bytes.last(kX25519Bytes); }

class XWingPublicKey final : public PublicKey {
 public:
  XWingPublicKey(size_t coins, std::unique_ptr<PublicKey> pk_m, X25519Point pk_x)
      : coins_(coins), pk_m_(std::move(pk_m)), pk_x_(std::move(pk_x)) {}

  Result<Encapsulation> Encapsulate(Random& random) const override {
    const auto eseed = PQKX_TRY(Draw(random, coins_));
    ReplayRandom message(MlKemPart(eseed.Expose()));
    const auto m = PQKX_TRY(pk_m_->Encapsulate(message));
    const auto ek_x = PQKX_TRY(X25519Scalar::Parse(X25519Part(eseed.Expose())));
    auto ss = PQKX_TRY(Combiner(m.secret, ek_x.Agree(pk_x_), ek_x.point(), pk_x_.bytes()));
    return Encapsulation{Joined({m.ciphertext, ek_x.point()}), std::move(ss)};
  }

 private:
  size_t coins_;
  std::unique_ptr<PublicKey> pk_m_;
  X25519Point pk_x_;
};

class XWingSecretKey final : public SecretKey {
 public:
  XWingSecretKey(const KemInfo& info, ByteView seed, std::unique_ptr<SecretKey> sk_m,
                 X25519Scalar sk_x)
      : SecretKey(info), seed_(seed), sk_m_(std::move(sk_m)), sk_x_(std::move(sk_x)) {}

  SecretBytes Serialize() const override { return seed_.Clone(); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    const auto ss_m = PQKX_TRY(sk_m_->Decapsulate(MlKemPart(ciphertext)));
    const ByteView ct_x = X25519Part(ciphertext);
    return Combiner(ss_m, sk_x_.Agree(ct_x), ct_x, sk_x_.point());
  }

  SecretBytes seed_;
  std::unique_ptr<SecretKey> sk_m_;
  X25519Scalar sk_x_;
};

KemInfo XWingInfo(KemInfo info) {
  info.name = "x-wing";
  info.family = "X-Wing";
  info.claimed_security = "128 bits, while either ML-KEM-768 or X25519 holds";
  info.source = "draft-connolly-cfrg-xwing-kem-10";
  info.sizes.public_key += kX25519Bytes;
  info.sizes.ciphertext += kX25519Bytes;
  info.sizes.coins += kX25519Bytes;
  info.sizes.secret_key = info.sizes.seed = 32;
  return info;
}

class XWing final : public SeededKem {
 public:
  explicit XWing(const Kem& ml_kem) : SeededKem(XWingInfo(ml_kem.info())), ml_kem_(ml_kem) {}

 private:
  Result<KeyPair> Expand(ByteView seed) const override {
    const auto expanded =
        PQKX_TRY(openssl::Shake256(seed, ml_kem_.info().sizes.seed + kX25519Bytes));
    ReplayRandom d_and_z(MlKemPart(expanded.Expose()));
    auto m = PQKX_TRY(ml_kem_.Generate(d_and_z));
    auto sk_x = PQKX_TRY(X25519Scalar::Parse(X25519Part(expanded.Expose())));
    return KeyPair{
        Joined({m.public_key, sk_x.point()}),
        std::make_unique<XWingSecretKey>(info(), seed, std::move(m.secret_key), std::move(sk_x))};
  }

  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    auto pk_m = PQKX_TRY(ml_kem_.ParsePublicKey(MlKemPart(bytes)));
    auto pk_x = PQKX_TRY(X25519Point::Parse(X25519Part(bytes)));
    return std::make_unique<XWingPublicKey>(info().sizes.coins, std::move(pk_m), std::move(pk_x));
  }

  const Kem& ml_kem_;
};

}  // namespace

std::unique_ptr<Kem> MakeXWing(const Kem& ml_kem_768) {
  return std::make_unique<XWing>(ml_kem_768);
}

}  // namespace pqkx
