// SIDH with compressed keys, as a KEM whose ciphertext is the second side's key. It is as broken
// as SIKE, so no care is taken over timing.
#include "schemes/historic/families.h"
#include "schemes/historic/sidh.h"
#include "schemes/historic/sidh_compression.h"

namespace pqkx::PQKX_BACKEND::historic {
namespace sike {
namespace {

struct SidhP751Compressed {
  using OfTwos = CompressedBasis<Torsion<2>>;
  using OfThrees = CompressedBasis<Torsion<3>>;
  static_assert(OfTwos::kBytes == 328 && OfThrees::kBytes == 330);  // The thesis's Table 5.3.

  static constexpr KemSizes kSizes{.public_key = OfTwos::kBytes,
                                   .secret_key = 48,
                                   .ciphertext = OfThrees::kBytes,
                                   .shared_secret = 32,
                                   .seed = 48,
                                   .coins = 47};

  struct PublicKey {
    Basis basis;
  };
  struct SecretKey {
    Buffer<48> k;
  };

  template <typename Compressed>
  static Refusal Expand(In<Compressed::kBytes> bytes, Basis& basis) {
    Compressed compressed;
    if (const Refusal refusal = compressed.Decode(bytes)) return refusal;
    return compressed.Decompress(basis);
  }

  static void Generate(In<48> seed, SecretKey& sk, Out<kSizes.public_key> pk) {
    Copy(seed, sk.k);
    sk.k.back() &= kLastByteOfThrees;
    OfTwos::Of(PublicBasis<ThreeIsogeny>(sk.k)).Encode(pk);
  }

  static Refusal Parse(In<kSizes.public_key> bytes, PublicKey& pk) {
    return Expand<OfTwos>(bytes, pk.basis);
  }

  static Refusal Parse(In<48> bytes, SecretKey& sk) {
    Copy(bytes, sk.k);
    return bytes.back() > kLastByteOfThrees ? kScalarTooLarge : kAccepted;
  }

  static void Serialize(const SecretKey& sk, Out<48> bytes) { Join(bytes, sk.k); }

  static void Encapsulate(const PublicKey& pk, In<47> k, Out<kSizes.ciphertext> ct, Out<32> ss) {
    OfThrees::Of(PublicBasis<FourIsogeny>(k)).Encode(ct);
    Join(ss, SharedSecret<FourIsogeny>(pk.basis, k));
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<32> ss) {
    Basis received;
    if (const Refusal refusal = Expand<OfThrees>(ct, received)) return refusal;
    Join(ss, SharedSecret<ThreeIsogeny>(received, sk.k));
    return kAccepted;
  }
};

constexpr Scheme kSidhSets[] = {
    Describe<SidhP751Compressed>({"sidh-p751-compressed",
                                  "192 bits classical and 128 quantum, until it was broken in 2022",
                                  0, 0, "2^-104", Tier::kInsecure, Notion::kCpa, /*slow=*/true}),
};

}  // namespace
}  // namespace sike

constinit const Family kSidhFamily{"SIDH",
                                   "Costello and others, Efficient compression of SIDH public keys "
                                   "(2016), in our own encoding; broken; not constant time",
                                   sike::kSidhSets};

}  // namespace pqkx::PQKX_BACKEND::historic
