// Classic McEliece, round 4, with m = 12, n = 3488 and t = 64. Names are the specification's.
// In constant time, but for the number of random attempts that are thrown away.
#include <algorithm>
#include <functional>

#include "hash/sponge.h"
#include "schemes/describe.h"
#include "schemes/historic/benes.h"
#include "schemes/historic/families.h"

namespace pqkx::PQKX_BACKEND::historic {
namespace mceliece {
namespace {

constexpr size_t kN = 3488;
constexpr size_t kRows = kM * kT;
constexpr size_t kWords = (kN + kWordBits - 1) / kWordBits;
constexpr size_t kSquareWords = kRows / kWordBits;
constexpr size_t kSyndromeBytes = kRows / 8;
constexpr size_t kRowBytes = (kN - kRows) / 8;  // Of T, the public key.

// n bits, and padding.
struct Row {
  Word words[kWords];

  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(words); }
  const uint8_t* bytes() const { return reinterpret_cast<const uint8_t*>(words); }
};

using Matrix = std::array<Row, kRows>;
using Columns = std::array<Elements, kWords>;  // An element for each of n places.

struct GoppaCode {
  Elements g;
  Columns alpha;
  Columns inverse_g;  // 1 / g(alpha).

  void SetSupport(const Permutation& pi) {
    alpha.fill({});
    for (size_t j = 0; j < kN; ++j) alpha[j / kWordBits].AddAt(j % kWordBits, pi[j]);
    for (size_t w = 0; w < kWords; ++w) {
      std::ranges::reverse(alpha[w].bits);
      inverse_g[w] = Inverse(Evaluate(g, alpha[w]));
    }
  }

  // The 2t sums of v_j alpha_j^i / g(alpha_j)^2, for a v that ends after `words`.
  Elements Syndrome(const Row& v, size_t words) const {
    Columns terms;
    for (size_t w = 0; w < words; ++w) terms[w] = (inverse_g[w] * inverse_g[w]) & v.words[w];
    Elements syndrome{};
    for (size_t i = 0; i < 2 * kT; ++i) {
      Elements sum{};
      for (size_t w = 0; w < words; ++w) {
        sum = sum + terms[w];
        terms[w] = terms[w] * alpha[w];
      }
      syndrome.AddAt(i, sum.Sum());
    }
    return syndrome;
  }

  // Returns -1 unless it has found an e of weight t with He = C.
  int Decode(In<kSyndromeBytes> c, Row& e) const {
    Row v{};
    std::memcpy(v.bytes(), c.data(), c.size());
    const Elements syndrome = Syndrome(v, kSquareWords);
    const Elements locator = BerlekampMassey(syndrome).polynomial;
    for (size_t w = 0; w < kWords; ++w) e.words[w] = Evaluate(locator, alpha[w]).AreZero();
    std::memset(e.bytes() + kN / 8, 0, sizeof e - kN / 8);
    uint32_t weight = 0;
    for (size_t i = 0; i < kN / 8; ++i) weight += PopCount<8>(I32(e.bytes()[i])).raw;
    const Word differs = ~(syndrome + Syndrome(e, kWords)).AreZero();
    const uint64_t any = differs[0] | differs[1] | (weight ^ kT);
    return ~MaskIfZero(any | any >> 32);
  }
};

// The minimal polynomial of beta, in GF(2^12)[y] / (y^64 + y^3 + y + z), is the recurrence of the
// constant terms of its powers. False if its degree is below t.
bool Irreducible(In<2 * kT> random, Elements& g) {
  std::array<Elements, kT> beta_y{};  // Entry j is beta y^j.
  ReadFields<16>(random.data(), kT, [&](size_t i, int64_t x) { beta_y[0].AddAt(i, x); });
  Elements modulus{};
  modulus.AddAt(0, 2);
  for (const size_t i : {1, 3, 64}) modulus.AddAt(i, 1);
  for (size_t j = 1; j < kT; ++j) {
    beta_y[j] = beta_y[j - 1].Shifted() + beta_y[j - 1][kT - 1] * modulus;
  }
  Elements power{};
  power.AddAt(0, 1);
  Elements constant_terms{};
  for (size_t i = 0; i < 2 * kT; ++i) {
    constant_terms.AddAt(i, power[0]);
    Elements next{};
    for (size_t j = 0; j < kT; ++j) next = next + power[j] * beta_y[j];
    power = next;
  }
  const Recurrence recurrence = BerlekampMassey(constant_terms);
  g = recurrence.polynomial;
  return Declassified(MaskIfZero(recurrence.length ^ kT)) != 0;
}

// False if two of the random numbers are equal.
bool FieldOrdering(In<4 * kPlaces> random, Permutation& pi) {
  Sorter sorter;
  sorter.Sort([&](size_t i) { return static_cast<uint32_t>(I32::Load(&random[4 * i]).raw); },
              std::identity(), pi);
  return Declassified(sorter.HadTie()) == 0;
}

// Brings the first kWidth words of the matrix of alpha_j^i / g(alpha_j) to the form (I | T).
// False if there is no such form.
template <size_t kWidth>
bool MatGen(const GoppaCode& code, Matrix& h) {
  for (size_t w = 0; w < kWidth; ++w) {
    Elements entries = code.inverse_g[w];
    for (size_t i = 0; i < kT; ++i, entries = entries * code.alpha[w]) {
      for (int k = 0; k < kM; ++k) h[i * kM + k].words[w] = entries.bits[k];
    }
  }
  Secret<Row> storage;
  Row& pivot = storage.Expose();
  for (size_t i = 0; i < kRows; ++i) {
    const auto has_bit = [i](const Row& row) { return MaskOf(row.bytes()[i / 8] >> (i % 8)); };
    const auto add = [](uint64_t mask, const Row& from, Row& to) {
#pragma GCC unroll 28
      for (size_t w = 0; w < kWidth; ++w) to.words[w] ^= from.words[w] & mask;
    };
    pivot = h[i];
    uint64_t found = has_bit(pivot);
    for (size_t k = i + 1; k < kRows; ++k) {
      add(~found & has_bit(h[k]), h[k], pivot);
      found |= has_bit(h[k]);
    }
    if (Declassified(found) == 0) return false;
    // To learn whether the form exists, it is enough to clear the rows below.
    for (size_t k = kWidth < kWords ? i : 0; k < kRows; ++k) add(has_bit(h[k]), pivot, h[k]);
    h[i] = pivot;
  }
  return true;
}

// False if too few numbers are below n, or two of the t that are used are equal.
bool FixedWeight(In<4 * kT> random, Row& e) {
  Lanes<uint32_t, kT> places;
  size_t count = 0;
  ReadFields<16>(random.data(), 2 * kT, [&](size_t, uint32_t x) {
    x %= kPlaces;
    if (count < kT && Declassified((x - uint32_t{kN}) >> 31) != 0) places[count++] = x;
  });
  if (count < kT) return false;
  uint64_t repeats = 0;
  for (size_t i = 0; i < kT; ++i) {
    for (size_t j = 0; j < i; ++j) repeats |= MaskIfZero(places[i] ^ places[j]);
  }
  if (Declassified(repeats) != 0) return false;
  Lanes<uint32_t, sizeof e / 4> words;
  words.fill(0);
  for (const uint32_t place : places) {
    const uint32_t bit = uint32_t{1} << (place % 32);
    for (uint32_t w = 0; w < words.size(); ++w) words[w] |= bit & MaskIfZero(w ^ (place / 32));
  }
  std::memcpy(e.bytes(), words.data(), sizeof e);
  return true;
}

struct McEliece348864 {
  static constexpr KemSizes kSizes{.public_key = kRows * kRowBytes,
                                   .secret_key = 32 + 8 + 2 * kT + kControlBytes + kN / 8,
                                   .ciphertext = kSyndromeBytes,
                                   .shared_secret = 32,
                                   .seed = 32,
                                   .coins = 4 * kT};

  // The field c, which says that no columns were moved.
  static constexpr auto kPivots = Tag(0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0);

  struct PublicKey {
    std::array<uint8_t, kSizes.public_key> t;
  };
  struct SecretKey {
    Buffer<32> delta;
    Permutation pi;
    GoppaCode code;
    Buffer<kN / 8> s;
  };

  // SeededKeyGen. The control bits are left to Serialize: a key that is used once never needs them.
  static void Generate(In<32> seed, SecretKey& sk, Out<kSizes.public_key> pk) {
    const auto storage = std::make_unique<Secret<Matrix>>();
    Matrix& h = storage->Expose();
    for (Copy(seed, sk.delta);;) {
      const auto random = Hash<kN / 8 + 4 * kPlaces + 2 * kT + 32>(kShake256, Tag(64), sk.delta);
      const auto [s, ordering, beta, next] = Split<kN / 8, 4 * kPlaces, 2 * kT, 32>(random);
      if (FieldOrdering(ordering, sk.pi) && Irreducible(beta, sk.code.g)) {
        sk.code.SetSupport(sk.pi);
        Copy(s, sk.s);
        // Seven attempts in ten fail here, and the left square alone shows it.
        if (MatGen<kSquareWords>(sk.code, h) && MatGen<kWords>(sk.code, h)) break;
      }
      Copy(next, sk.delta);
    }
    for (size_t i = 0; i < kRows; ++i) {
      std::memcpy(&pk[i * kRowBytes], h[i].bytes() + kSyndromeBytes, kRowBytes);
    }
  }

  static Refusal Parse(In<kSizes.public_key> bytes, PublicKey& pk) {
    std::memcpy(pk.t.data(), bytes.data(), bytes.size());
    return kAccepted;
  }

  static Refusal Parse(In<kSizes.secret_key> bytes, SecretKey& sk) {
    const auto [delta, c, g, control, s] = Split<32, 8, 2 * kT, kControlBytes, kN / 8>(bytes);
    if (Declassified(Differ(c, kPivots))) return "it has the pivots of an `f` parameter set";
    sk.code.g = {};
    sk.code.g.AddAt(kT, 1);
    int excess = 0;
    ReadFields<16>(g.data(), kT, [&](size_t i, int x) {
      sk.code.g.AddAt(i, x);
      excess |= x >> kM;
    });
    if (Declassified(excess) != 0) return kOutOfRange;
    FromControlBits(control, sk.pi);
    sk.code.SetSupport(sk.pi);
    Copy(delta, sk.delta);
    Copy(s, sk.s);
    return kAccepted;
  }

  static void Serialize(const SecretKey& sk, Out<kSizes.secret_key> bytes) {
    Buffer<2 * kT> g;
    WriteFields<16>(g.data(), kT, [&](size_t i) { return sk.code.g[i]; });
    Buffer<kControlBytes> control;
    ToControlBits(sk.pi, control);
    Join(bytes, sk.delta, kPivots, g, control, sk.s);
  }

  // The coins are the first attempt at e. Each later one is the hash of the one before.
  static void Encapsulate(const PublicKey& pk, In<4 * kT> coins, Out<kSyndromeBytes> c,
                          Out<32> ss) {
    Secret<Row> storage;
    Row& e = storage.Expose();
    Buffer<4 * kT> attempt;
    Copy(coins, attempt);
    while (!FixedWeight(attempt, e)) HashInto(attempt, kShake256, attempt);
    Row h{};  // The part of a row of H = (I | T) that is in T.
    WriteFields<1>(c.data(), kRows, [&](size_t i) {
      std::memcpy(h.bytes() + kSyndromeBytes, &pk.t[i * kRowBytes], kRowBytes);
      Word sum{};
      for (size_t w = kSquareWords; w < kWords; ++w) sum ^= h.words[w] & e.words[w];
      return Parity(sum) ^ Bit(e.bytes(), i);
    });
    HashInto(ss, kShake256, Tag(1), ByteView(e.bytes(), kN / 8), c);
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSyndromeBytes> c, Out<32> ss) {
    Secret<Row> storage;
    const int failed = sk.code.Decode(c, storage.Expose());
    const std::span e(storage.Expose().bytes(), kN / 8);
    Select(failed, sk.s, e, e);
    HashInto(ss, kShake256, Tag(1 + failed), e, c);
    return kAccepted;
  }
};

static_assert(McEliece348864::kSizes.public_key == 261120 &&
              McEliece348864::kSizes.secret_key == 6492);

// Key recovery is conjectured to cost 2^94 to 2^102 across the parameter sets, and this takes the
// least (IACR ePrint 2026/1630 and 2026/1984, as others report them). The quantum figure is half of
// information-set decoding's 2^140 (Esser and Bellini, 2022), which grants Grover's search its
// gain.
constexpr Scheme kSets[] = {
    Describe<McEliece348864>({"mceliece-348864", "NIST category 1", 94, 70, "0", Tier::kInsecure,
                              Notion::kCca, /*slow=*/true}),
};

}  // namespace
}  // namespace mceliece

constinit const Family kMcElieceFamily{
    "Classic McEliece",
    "Bernstein and others, Classic McEliece, NIST round 4 (2022). Key recovery is "
    "conjectured to cost 2^94 to 2^102 (IACR ePrint 2026/1630 and 2026/1984)",
    mceliece::kSets};

}  // namespace pqkx::PQKX_BACKEND::historic
