// SIKEp751 (the specification of round 3, Algorithms 1 and 2). Castryck and Decru's attack of 2022
// recovers a secret key from the public key, so no care is taken over timing either.
#include "schemes/historic/families.h"
#include "schemes/historic/sidh.h"

namespace pqkx::PQKX_BACKEND::historic {
namespace sike {
namespace {

constexpr size_t kBasisBytes = 3 * Fp2::kBytes;

Refusal DecodeBasis(In<kBasisBytes> bytes, Basis& basis) {
  for (size_t i = 0; i < 3; ++i) {
    if (!basis[i].Decode(&bytes[i * Fp2::kBytes])) return kOutOfRange;
  }
  return kAccepted;
}

template <typename Isogeny>
void Isogen(ByteView k, Out<kBasisBytes> out) {
  const Basis basis = PublicBasis<Isogeny>(k);
  for (size_t i = 0; i < 3; ++i) basis[i].Encode(&out[i * Fp2::kBytes]);
}

template <typename Isogeny>
Buffer<32> Masked(const Basis& received, ByteView k, In<32> in) {
  Buffer<32> out = SharedSecret<Isogeny>(received, k);
  for (size_t i = 0; i < out.size(); ++i) out[i] ^= in[i];
  return out;
}

struct SikeP751 {
  static constexpr KemSizes kSizes{.public_key = kBasisBytes,
                                   .secret_key = 32 + 48 + kBasisBytes,
                                   .ciphertext = kBasisBytes + 32,
                                   .shared_secret = 32,
                                   .seed = 32 + 48,
                                   .coins = 32};

  struct PublicKey {
    Buffer<kBasisBytes> bytes;
    Basis basis;
  };
  struct SecretKey {
    Buffer<32> s;
    Buffer<48> sk3;
    Buffer<kBasisBytes> pk3;
  };

  static void Generate(In<kSizes.seed> seed, SecretKey& sk, Out<kBasisBytes> pk) {
    Copy(seed.first<32>(), sk.s);
    Copy(seed.last<48>(), sk.sk3);
    sk.sk3.back() &= kLastByteOfThrees;
    Isogen<ThreeIsogeny>(sk.sk3, pk);
    Copy(pk, sk.pk3);
  }

  static Refusal Parse(In<kBasisBytes> bytes, PublicKey& pk) {
    Copy(bytes, pk.bytes);
    return DecodeBasis(bytes, pk.basis);
  }

  static Refusal Parse(In<kSizes.secret_key> bytes, SecretKey& sk) {
    const auto [s, sk3, pk3] = Split<32, 48, kBasisBytes>(bytes);
    Copy(s, sk.s);
    Copy(sk3, sk.sk3);
    Copy(pk3, sk.pk3);
    Basis basis;
    return sk3.back() > kLastByteOfThrees ? kScalarTooLarge : DecodeBasis(pk3, basis);
  }

  static void Serialize(const SecretKey& sk, Out<kSizes.secret_key> bytes) {
    Join(bytes, sk.s, sk.sk3, sk.pk3);
  }

  // Returns the scalar r, of which the ladder reads 372 bits.
  static Buffer<47> MakeC0(In<32> m, In<kBasisBytes> pk3, Out<kBasisBytes> c0) {
    auto r = Hash<47>(kShake256, m, pk3);
    Isogen<FourIsogeny>(r, c0);
    return r;
  }

  static void Encapsulate(const PublicKey& pk, In<32> m, Out<kSizes.ciphertext> ct, Out<32> ss) {
    const auto [c0, c1] = Split<kBasisBytes, 32>(ct);
    Join(c1, Masked<FourIsogeny>(pk.basis, MakeC0(m, pk.bytes, c0), m));
    HashInto(ss, kShake256, m, ct);
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<32> ss) {
    const auto [c0, c1] = Split<kBasisBytes, 32>(ct);
    Basis received;
    if (const Refusal refusal = DecodeBasis(c0, received)) return refusal;
    Buffer<32> m = Masked<ThreeIsogeny>(received, sk.sk3, c1);
    Buffer<kBasisBytes> again;
    MakeC0(m, sk.pk3, again);
    Select(Differ(c0, again), sk.s, m, m);
    HashInto(ss, kShake256, m, ct);
    return kAccepted;
  }
};

constexpr Scheme kSets[] = {
    Describe<SikeP751>({"sike-p751", "NIST category 5, until it was broken in 2022", 0, 0, "0",
                        Tier::kInsecure, Notion::kCca, /*slow=*/true}),
};

}  // namespace
}  // namespace sike

constinit const Family kSikeFamily{
    "SIKE", "Jao and others, SIKE, NIST round 3 (2020); broken; not constant time", sike::kSets};

}  // namespace pqkx::PQKX_BACKEND::historic
