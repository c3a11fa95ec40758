// The MLWR encryption of Pandit and Mishra, as corrected in docs/paper-schemes.md, section 7, and
// the KEM that ML-KEM's transform makes of it.
#include "ring/ntt.h"
#include "ring/product.h"
#include "ring/round.h"
#include "ring/sample.h"
#include "schemes/describe.h"
#include "schemes/families.h"
#include "schemes/papers/encoding.h"
#include "schemes/papers/hashing.h"

namespace pqkx::PQKX_BACKEND {
namespace {

struct MlwrParams {
  uint8_t id;
  size_t k;
  int eta;
};

template <MlwrParams kParams>
struct Mlwr {
  using Rq = Ring<256, 8380417, 1753>;
  using Hashing = PaperHashing<kParams.id>;
  using Stream = typename Hashing::Stream;
  using Masks = Masking<Rq>;

  static constexpr int32_t kP = 4159;
  static constexpr size_t kK = kParams.k;
  static constexpr int kEta = kParams.eta;
  using Vector = Poly<Rq, kK>;

  static constexpr size_t kRoundedBytes = kPackedBytes<13, Vector>;
  static constexpr size_t kSmallBytes = kPackedBytes<4, Vector>;
  static constexpr KemSizes kSizes{.public_key = kRoundedBytes + 32,
                                   .secret_key = kSmallBytes + kRoundedBytes + 96,
                                   .ciphertext = kRoundedBytes + Masks::kBytes,
                                   .shared_secret = 32,
                                   .seed = 32,
                                   .coins = 32};

  struct PublicKey {
    NttMatrix<Rq, kK> a_hat;
    NttPoly<Rq, kK> b_hat;  // NTT(Lift(b)).
    Buffer<32> hash;
  };
  struct SecretKey {
    PublicKey pk;
    Multiplier<Rq, kK> s_hat;
    Buffer<kSizes.secret_key> bytes;

    In<32> z() const { return In<kSizes.secret_key>(bytes).template last<32>(); }
  };

  static void SampleMatrixVartime(In<32> rho, NttMatrix<Rq, kK>& a_hat) {
    Stream stream(Label::kPublic, rho);
    for (std::span<int32_t> rest(a_hat); !rest.empty();) {
      std::array<uint8_t, FourSponges::kSponges * kShake128.rate> block;
      stream.SqueezeInterleaved(block);
      rest = SampleUniformVartime<24, Rq::kQ>(block, rest);
    }
  }

  static Vector Small(Stream& stream) {
    return Cbd<kEta, Vector>(stream.template Next<kCbdBytes<kEta, Vector>>());
  }

  static void Generate(In<32> seed, SecretKey& sk, Out<kSizes.public_key> pk) {
    Stream stream(Label::kKey, seed);
    const auto rho = stream.template Next<32>();
    const auto z = stream.template Next<32>();
    const auto s = Small(stream);
    Declassify(rho);
    sk.s_hat = Multiplier(Ntt(s));
    SampleMatrixVartime(rho, sk.pk.a_hat);
    const auto b = Round<kP>(InverseNtt(Times(sk.pk.a_hat, sk.s_hat)));
    Join(pk, Packed<13>(b), rho);
    sk.pk.b_hat = Ntt(Lift<kP>(b));
    sk.pk.hash = Hashing::template Tree<32>(Label::kPkHash, {}, In<kSizes.public_key>(pk));
    Join(Out<kSizes.secret_key>(sk.bytes), Packed<4>(Map([](I32 x) { return x + kEta; }, s)), pk,
         sk.pk.hash, z);
  }

  // All of a public key but its hash.
  static Refusal Expand(In<kSizes.public_key> bytes, PublicKey& pk) {
    const auto [packed, rho] = Split<kRoundedBytes, 32>(bytes);
    const auto b = Unpack<13, Vector>(packed);
    if (AnyAtLeast(b, kP)) return kOutOfRange;
    pk.b_hat = Ntt(Lift<kP>(b));
    SampleMatrixVartime(rho, pk.a_hat);
    return kAccepted;
  }

  static Refusal Parse(In<kSizes.public_key> bytes, PublicKey& pk) {
    pk.hash = Hashing::template Tree<32>(Label::kPkHash, {}, bytes);
    return Expand(bytes, pk);
  }

  static Refusal Parse(In<kSizes.secret_key> bytes, SecretKey& sk) {
    const auto [packed, pk, hash, z] = Split<kSmallBytes, kSizes.public_key, 32, 32>(bytes);
    const auto shifted = Unpack<4, Vector>(packed);
    if (Declassified(AnyAtLeast(shifted, 2 * kEta + 1))) return kOutOfRange;
    sk.s_hat = Multiplier(Ntt(Map([](I32 x) { return x - kEta; }, shifted)));
    Copy(hash, sk.pk.hash);
    Copy(bytes, sk.bytes);
    Declassify(pk);
    return Expand(pk, sk.pk);
  }

  static void Serialize(const SecretKey& sk, Out<kSizes.secret_key> bytes) {
    Join(bytes, sk.bytes);
  }

  // The paper's encryption, with the noise seed `sigma`.
  static void Encrypt(const PublicKey& pk, In<32> msg, In<32> sigma, Out<kSizes.ciphertext> ct) {
    Stream stream(Label::kNoise, sigma);
    const Multiplier r_hat(Ntt(Small(stream)));
    const auto [u, v] = Split<kRoundedBytes, Masks::kBytes>(ct);
    Pack<13>(Round<kP>(InverseNtt(TransposeTimes(pk.a_hat, r_hat))), u);
    Masks::Hide(Masks::First256(InverseNtt(Dot(pk.b_hat, r_hat))), msg, v);
  }

  static Refusal Decrypt(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<32> msg) {
    const auto [packed, v] = Split<kRoundedBytes, Masks::kBytes>(ct);
    const auto u = Unpack<13, Vector>(packed);
    if (AnyAtLeast(u, kP)) return kOutOfRange;
    Join(msg, Masks::Reveal(Masks::First256(InverseNtt(Dot(Ntt(Lift<kP>(u)), sk.s_hat))), v));
    return kAccepted;
  }

  static void Encapsulate(const PublicKey& pk, In<32> msg, Out<kSizes.ciphertext> ct, Out<32> ss) {
    const auto derived = Hashing::template Hash<64>(Label::kDerive, msg, pk.hash);
    const auto [key, sigma] = Split<32, 32>(derived);
    Encrypt(pk, msg, sigma, ct);
    Join(ss, key);
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<32> ss) {
    Buffer<32> msg;
    if (const Refusal refusal = Decrypt(sk, ct, msg)) return refusal;
    Buffer<kSizes.ciphertext> again;
    Buffer<32> key;
    Encapsulate(sk.pk, msg, again, key);
    Select(Differ(ct, again), Hashing::template Tree<32>(Label::kReject, sk.z(), ct), key, ss);
    return kAccepted;
  }
};

// The bare encryption in a KEM's shape: the coins are the message and then sigma, and the
// "shared secret" is the message.
template <MlwrParams kParams>
struct MlwrEncryption : Mlwr<kParams> {
  using Base = Mlwr<kParams>;

  static constexpr KemSizes kSizes = [] {
    KemSizes sizes = Base::kSizes;
    sizes.coins = 64;
    return sizes;
  }();

  static void Encapsulate(const typename Base::PublicKey& pk, In<64> coins,
                          Out<kSizes.ciphertext> ct, Out<32> message) {
    const auto [msg, sigma] = Split<32, 32>(coins);
    Base::Encrypt(pk, msg, sigma, ct);
    Join(message, msg);
  }

  static Refusal Decapsulate(const typename Base::SecretKey& sk, In<kSizes.ciphertext> ct,
                             Out<32> message) {
    return Base::Decrypt(sk, ct, message);
  }
};

// The 32-byte seeds cap P4, whose lattice estimate is 291 bits, at 256.
template <template <MlwrParams> typename S>
constexpr Scheme kMlwrSets[] = {
    Describe<S<MlwrParams{4, 2, 4}>>({"mlwr-p1", "154.4 bits", 95, 86, "2^-990", Tier::kInsecure}),
    Describe<S<MlwrParams{5, 3, 2}>>({"mlwr-p2", "201.1 bits", 151, 137, "2^-1377"}),
    Describe<S<MlwrParams{6, 4, 4}>>({"mlwr-p3", "270.9 bits", 224, 203, "2^-548"}),
    Describe<S<MlwrParams{7, 5, 4}>>({"mlwr-p4", "317.3 bits", 256, 256, "2^-447"}),
};

constexpr const char* kMlwrSource =
    "Pandit and Mishra, Efficient Implementation of Post Quantum MLWR-based PKE Scheme using NTT "
    "(2024)";

}  // namespace

constinit const Family kMlwrFamily{"MLWR", kMlwrSource, kMlwrSets<Mlwr>};
constinit const Family kMlwrEncryptionFamily{"MLWR", kMlwrSource, kMlwrSets<MlwrEncryption>};

}  // namespace pqkx::PQKX_BACKEND
