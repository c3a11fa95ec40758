#include "hash/keccak.h"

namespace pqkx::PQKX_BACKEND {
namespace {

constexpr size_t kRounds = 24;

// FIPS 202, Algorithms 5 and 6: the output of an 8-bit LFSR, at bit positions 2^j - 1.
constexpr auto kRoundConstants = [] {
  std::array<uint64_t, kRounds> constants{};
  unsigned lfsr = 1;
  for (uint64_t& constant : constants) {
    for (int j = 0; j < 7; ++j) {
      constant |= uint64_t{lfsr & 1} << ((1 << j) - 1);
      lfsr = (lfsr << 1) ^ ((lfsr >> 7) * 0x171);
    }
  }
  return constants;
}();
static_assert(kRoundConstants[23] == 0x8000000080008008);

// FIPS 202, Algorithm 2: how far rho rotates word x + 5y.
constexpr auto kRotations = [] {
  std::array<int, kStateWords> rotations{};
  for (int t = 0, x = 1, y = 0; t < 24; ++t) {
    rotations[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
    x = std::exchange(y, (2 * x + 3 * y) % 5);
  }
  return rotations;
}();

template <int kBits>
PQKX_INLINE uint64_t RotateLeft(uint64_t word) {
  return std::rotl(word, kBits);
}
using PQKX_BACKEND::RotateLeft;

// Fixes the order of the work. Left free, compilers start all five rows at once, and on x86 they
// spill. ARM's small cores cannot reorder, so there the compiler must.
#if defined(__x86_64__) && !defined(__AVX512F__)
template <typename Scalar>
PQKX_INLINE Scalar InOrder(Scalar word) {
  asm volatile("" : "+r"(word));
  return word;
}
PQKX_INLINE U64 InOrder(U64 words) { return Opaque(words); }
#else
PQKX_INLINE auto InOrder(auto word) { return word; }
#endif

template <typename Word, typename Stored>
PQKX_INLINE Word LoadAt(const Stored* from) {
  if constexpr (std::is_same_v<Word, Stored>) {
    return *from;
  } else {
    return Word::Load(from);
  }
}

template <typename Word, typename Stored>
PQKX_INLINE void StoreAt(Stored* to, Word word) {
  if constexpr (std::is_same_v<Word, Stored>) {
    *to = word;
  } else {
    word.Store(to);
  }
}

// One round from `in` to `out`, where word w is at w * kStride.
// `parity` holds the XOR of each column of `in`, and then of `out`.
template <typename Word, size_t kStride>
PQKX_INLINE void Round(const auto* in, auto* out, Word* parity, const uint64_t& constant) {
  Word theta[5];
  Unroll<5>([&]<size_t kX>() {
    theta[kX] = InOrder(parity[(kX + 4) % 5] ^ RotateLeft<1>(parity[(kX + 1) % 5]));
  });
  Unroll<5>([&]<size_t kY>() {
    in = InOrder(in);
    Word row[5];
    Unroll<5>([&]<size_t kX>() {  // theta, rho and pi
      constexpr size_t kFrom = (kX + 3 * kY) % 5 + 5 * kX;
      const Word word = LoadAt<Word>(in + kFrom * kStride) ^ theta[kFrom % 5];
      row[kX] = InOrder(RotateLeft<kRotations[kFrom]>(word));
    });
    Unroll<5>([&]<size_t kX>() {  // chi and iota
      Word word = row[kX] ^ (~row[(kX + 1) % 5] & row[(kX + 2) % 5]);
      if constexpr (kX + kY == 0) word = word ^ Word(constant);
      StoreAt(out + (kX + 5 * kY) * kStride, word);
      parity[kX] = kY == 0 ? word : InOrder(parity[kX] ^ word);
    });
  });
}

template <typename Word, size_t kStride>
[[gnu::flatten, gnu::noinline]] void PermuteAt(uint64_t* state) {
  Word parity[5];
  Unroll<kStateWords>([&]<size_t kW>() {
    const Word word = LoadAt<Word>(state + kW * kStride);
    parity[kW % 5] = kW < 5 ? word : parity[kW % 5] ^ word;
  });
#if defined(__x86_64__) && !defined(__AVX512F__)  // The state does not fit 16 registers.
  alignas(Word) uint64_t other[kStateWords * kStride];
  uint64_t* next = other;
  for (const uint64_t& constant : kRoundConstants) {  // An even number, so it ends where it began.
    Round<Word, kStride>(state, next, parity, constant);
    std::swap(state, next);
  }
#else
  Word even[kStateWords];
  Word odd[kStateWords];
  Unroll<kStateWords>([&]<size_t kW>() { even[kW] = LoadAt<Word>(state + kW * kStride); });
  for (size_t round = 0; round < kRounds; round += 2) {
    Round<Word, 1>(even, odd, parity, kRoundConstants[round]);
    Round<Word, 1>(odd, even, parity, kRoundConstants[round + 1]);
  }
  Unroll<kStateWords>([&]<size_t kW>() { StoreAt(state + kW * kStride, even[kW]); });
#endif
}

}  // namespace

void Permute(State& state) { PermuteAt<KeccakWord, 1>(state.data()); }

void Permute(States& states, unsigned wanted) {
  for (size_t first = 0; first < kWays; first += kKeccakLanes) {
    const unsigned group = (wanted >> first) & ((1 << kKeccakLanes) - 1);
    if (group == 0) continue;
    if (kKeccakLanes == 1 || (group & (group - 1)) == 0) {
      PermuteAt<KeccakWord, kWays>(&states[first + std::countr_zero(group)]);
    } else {
      PermuteAt<U64, kWays>(&states[first]);
    }
  }
}

}  // namespace pqkx::PQKX_BACKEND
