// NewHope as of its paper's final version: Protocol 2, and Appendix C for the reconciliation.
// In constant time.
#include "hash/sponge.h"
#include "schemes/describe.h"
#include "schemes/historic/families.h"
#include "schemes/rivals/newhope.h"

namespace pqkx::PQKX_BACKEND::historic {
namespace {

// Blocks of ChaCha20 from `first` on, one in each lane, with the 64-bit nonce of its first design.
// OpenSSL's would bring in errors, which a scheme has no way to report.
[[gnu::noinline]] void ChaChaBlocks(In<32> key, uint64_t nonce, int32_t first, int32_t* out) {
  Lanes<int32_t, 16> start;
  std::memcpy(&start[0], "expand 32-byte k", 16);
  std::memcpy(&start[4], key.data(), 32);
  std::memset(&start[12], 0, 8);
  std::memcpy(&start[14], &nonce, 8);
  Lanes<int32_t, 16 * I32::kLanes> words;
  for (size_t w = 0; w < 16; ++w) words.Store(w * I32::kLanes, start[w]);
  for (size_t lane = 0; lane < I32::kLanes; ++lane) words[12 * I32::kLanes + lane] = first + lane;

  I32 x[16];
  Unroll<16>([&]<size_t kW>() { x[kW] = words.Load(kW * I32::kLanes); });
  const auto mix = [](I32& sum, I32 addend, I32& mixed, int bits) {
    sum = sum + addend;
    mixed = (mixed ^ sum) << bits | ShiftInZeros(mixed ^ sum, 32 - bits);
  };
  for (int round = 0; round < 20; round += 2) {
#pragma GCC unroll 8
    for (int quarter = 0; quarter < 8; ++quarter) {  // Four columns, then four diagonals.
      const auto row = [&](int r) -> I32& {
        return x[4 * r + ((quarter + r * (quarter >> 2)) & 3)];
      };
      mix(row(0), row(1), row(3), 16);
      mix(row(2), row(3), row(1), 12);
      mix(row(0), row(1), row(3), 8);
      mix(row(2), row(3), row(1), 7);
    }
  }
  Unroll<16>(
      [&]<size_t kW>() { words.Store(kW * I32::kLanes, words.Load(kW * I32::kLanes) + x[kW]); });
  for (size_t lane = 0; lane < I32::kLanes; ++lane) {
#pragma GCC unroll 16
    for (size_t w = 0; w < 16; ++w) out[16 * lane + w] = words[w * I32::kLanes + lane];
  }
}

// The rounds spill their state, key and all, below the caller's frame.
constexpr size_t kChaChaStack = 64 * sizeof(I32) + 512;

struct NewHopeUsenix : NewHopeEncoding<NewHopeRing1024> {
  using Rq = NewHopeRing1024;
  using Words = Lanes<int32_t, Rq::kN>;
  using KeyBits = Lanes<int32_t, 256>;  // Bit i rests on coefficients i, i + 256, and so on.

  static constexpr int32_t kQ = Rq::kQ;
  static constexpr size_t kHintBytes = kPackedBytes<2, Words>;
  static constexpr KemSizes kSizes{.public_key = kPolyBytes + 32,
                                   .secret_key = kPolyBytes,
                                   .ciphertext = kPolyBytes + kHintBytes,
                                   .shared_secret = 32,
                                   .seed = 64,
                                   .coins = 32};

  struct PublicKey {
    NttPoly<Rq> a_hat, b_hat;
  };
  struct SecretKey {
    NttPoly<Rq> s_hat;
  };

  template <typename To, typename From>
  static To Resized(const From& from) {
    To to;
    for (size_t i = 0; i < Rq::kN; ++i) to[i] = from[i];
    return to;
  }

  static NttPoly<Rq> ParseAVartime(In<32> seed) {
    Sponge xof(kShake128);
    xof.Absorb(seed);
    NttPoly<Rq> a_hat;
    for (std::span<int16_t> rest(a_hat.data(), Rq::kN); !rest.empty();) {
      Buffer<kShake128.rate> block;
      xof.Squeeze(block);
      rest = SampleBelow5QVartime(block, rest);
    }
    return BitReverse(a_hat);
  }

  // psi_16.
  static Poly<Rq> Noise(In<32> seed, int nonce) {
    Words random;
    for (size_t i = 0; i < Rq::kN; i += 16 * I32::kLanes)
      ChaChaBlocks(seed, nonce, i / 16, &random[i]);
    WipeStack<kChaChaStack>();
    return Resized<Poly<Rq>>(Cbd<16, Words>(
        In<4 * Rq::kN>(reinterpret_cast<const uint8_t*>(random.data()), 4 * Rq::kN)));
  }

  // Noise that is transformed counts as sampled in bit-reversed order.
  static NttPoly<Rq> NoiseHat(In<32> seed, int nonce) {
    return Ntt(BitReverse(Noise(seed, nonce)));
  }

  PQKX_INLINE static I32 Absolute(I32 x) { return (x ^ SignMask(x)) - SignMask(x); }

  // The point of D4 nearest to (4 / q)(v + b / 2), in the basis u0, u1, u2, g and modulo 4.
  static Words HelpRec(const Words& v, const KeyBits& b) {
    Words r;
    for (size_t i = 0; i < 256; i += I32::kLanes) {
      I32 halves[4];  // floor(2x), for each coordinate x.
      I32 distance = 0;
      for (size_t j = 0; j < 4; ++j) {
        const I32 x = (v.Load(i + 256 * j) << 3) + (b.Load(i) << 2);  // Times 2q.
        halves[j] = MulHigh(x, I32(UINT32_MAX / kQ + 1));             // Exact below 2^32 / q.
        distance = distance + Absolute(x - ((halves[j] + 1) >> 1) * (2 * kQ));
      }
      const I32 k = ShiftInZeros(I32(2 * kQ - 1) - distance, 31);
      const auto rounded = [&](size_t j) { return (halves[j] + 1 - k) >> 1; };
      for (size_t j = 0; j < 3; ++j) r.Store(i + 256 * j, (rounded(j) - rounded(3)) & 3);
      r.Store(i + 768, (k + (rounded(3) << 1)) & 3);
    }
    return r;
  }

  // Whether v / q - B r / 4 is within 1 of Z^4, in the 1-norm. Everything is times 8q.
  static void HashRec(const Words& v, const Words& r, Out<32> ss) {
    KeyBits nu;
    for (size_t i = 0; i < 256; i += I32::kLanes) {
      I32 distance = 0;
      for (size_t j = 0; j < 4; ++j) {
        const I32 eighths = r.Load(i + 768) + (j < 3 ? r.Load(i + 256 * j) << 1 : 0);
        const I32 apart = Absolute((v.Load(i + 256 * j) << 3) - (eighths & 7) * kQ);
        distance = distance + 4 * kQ - Absolute(apart - 4 * kQ);
      }
      nu.Store(i, SignMask(distance - 8 * kQ));
    }
    HashInto(ss, kSha3With256, Packed<1>(nu));
  }

  static void Generate(In<64> seeds, SecretKey& sk, Out<kSizes.public_key> pk) {
    const auto [a_seed, noise] = Split<32, 32>(seeds);
    const auto seed = Hash<32>(kSha3With256, a_seed);
    Declassify(seed);
    sk.s_hat = NoiseHat(noise, 0);
    Join(pk, EncodePolynomial(ParseAVartime(seed) * sk.s_hat + NoiseHat(noise, 1)), seed);
  }

  static Refusal Parse(In<kSizes.public_key> bytes, PublicKey& pk) {
    const auto [b, seed] = Split<kPolyBytes, 32>(bytes);
    pk.b_hat = DecodePolynomial(b);
    if (AnyAtLeast(pk.b_hat, kQ)) return kOutOfRange;
    pk.a_hat = ParseAVartime(seed);
    return kAccepted;
  }

  static Refusal Parse(In<kPolyBytes> bytes, SecretKey& sk) {
    sk.s_hat = DecodePolynomial(bytes);
    return Declassified(AnyAtLeast(sk.s_hat, kQ)) ? kOutOfRange : kAccepted;
  }

  static void Serialize(const SecretKey& sk, Out<kPolyBytes> bytes) {
    Join(bytes, EncodePolynomial(sk.s_hat));
  }

  static void Encapsulate(const PublicKey& pk, In<32> coins, Out<kSizes.ciphertext> ct,
                          Out<32> ss) {
    const auto s_hat = NoiseHat(coins, 0);
    const auto v = Resized<Words>(Canonical(InverseNtt(pk.b_hat * s_hat) + Noise(coins, 2)));
    Lanes<int32_t, 16 * I32::kLanes> random;
    ChaChaBlocks(coins, uint64_t{3} << 56, 0, random.data());
    WipeStack<kChaChaStack>();
    const Words r =
        HelpRec(v, Unpack<1, KeyBits>(In<32>(reinterpret_cast<const uint8_t*>(random.data()), 32)));
    Join(ct, EncodePolynomial(pk.a_hat * s_hat + NoiseHat(coins, 1)), Packed<2>(r));
    HashRec(v, r, ss);
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<32> ss) {
    const auto [u, r] = Split<kPolyBytes, kHintBytes>(ct);
    const auto u_hat = DecodePolynomial(u);
    if (AnyAtLeast(u_hat, kQ)) return kOutOfRange;
    HashRec(Resized<Words>(Canonical(InverseNtt(u_hat * sk.s_hat))), Unpack<2, Words>(r), ss);
    return kAccepted;
  }
};

constexpr Scheme kNewHopeUsenixSets[] = {
    Describe<NewHopeUsenix>({"newhope-usenix", "281 bits classical, 255 quantum", 281, 255, "2^-60",
                             Tier::kResearch, Notion::kCpa}),
};

}  // namespace

constinit const Family kNewHopeUsenixFamily{
    "NewHope of 2016",
    "Alkim, Ducas, Pöppelmann and Schwabe, Post-quantum key exchange: a new hope (2016)",
    kNewHopeUsenixSets};

}  // namespace pqkx::PQKX_BACKEND::historic
