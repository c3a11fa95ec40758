// X25519 as a KEM: the ciphertext is an ephemeral public value, and the secret is the raw result.
#include "kem/kem_parts.h"
#include "schemes/openssl/kems.h"

namespace pqkx {
namespace {

class X25519PublicKey final : public BatchedPublicKey {
 public:
  X25519PublicKey(X25519Function x25519, ByteView point)
      : x25519_(x25519), point_(Joined({point})) {}

  Status EncapsulateIn(KemBatch& batch, Random& random, Encapsulation& out) const override {
    const auto ephemeral = PQKX_TRY(Draw(random, kX25519Bytes));
    const ByteView ciphertext = batch.PublicValue(x25519_, ephemeral.Expose());
    const ByteView secret = batch.Agree(x25519_, ephemeral.Expose(), point_);
    batch.Then([ciphertext, secret, &out] {
      out = {Joined({ciphertext}), SecretBytes(secret)};
      return Status();
    });
    return {};
  }

 private:
  X25519Function x25519_;
  Bytes point_;
};

class X25519SecretKey final : public SecretKey {
 public:
  X25519SecretKey(const KemInfo& info, X25519Function x25519, ByteView scalar)
      : SecretKey(info), x25519_(x25519), scalar_(scalar) {}

  SecretBytes Serialize() const override { return scalar_.Clone(); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    KemBatch batch;
    const ByteView secret = batch.Agree(x25519_, scalar_.Expose(), ciphertext);
    PQKX_TRY(batch.Run());
    return SecretBytes(secret);
  }

  X25519Function x25519_;
  SecretBytes scalar_;
};

class X25519Kem final : public SeededKem {
 public:
  explicit X25519Kem(X25519Function x25519)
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
                             kX25519Bytes}}),
        x25519_(x25519) {}

 private:
  Status Expand(KemBatch& batch, ByteView seed, KeyPair& out) const override {
    out.secret_key = std::make_unique<X25519SecretKey>(info(), x25519_, seed);
    batch.Then([point = batch.PublicValue(x25519_, seed), &out] {
      out.public_key = Joined({point});
      return Status();
    });
    return {};
  }

  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    return std::make_unique<X25519PublicKey>(x25519_, bytes);
  }

  X25519Function x25519_;
};

}  // namespace

std::unique_ptr<Kem> MakeX25519(X25519Function x25519) {
  return std::make_unique<X25519Kem>(x25519);
}

}  // namespace pqkx
