// Vectors for the limbs of big numbers, one number to a lane. Four neighbouring lanes are a quad,
// and nothing moves from one quad to another. Lanes 0 and 1 are its low half.
//
// A Limb holds a factor, and a Sum holds products in 64 bits. The portable back end has neither.
#pragma once

#include "simd/simd.h"

namespace pqkx::PQKX_BACKEND::curve {

// A LimbWord is a lane in memory, where it may be narrower than in a register.
#if defined(__AVX512IFMA__)
inline constexpr size_t kQuads = 2;
using LimbWord = uint64_t;
using LimbLane = uint64_t;
#elif defined(__AVX2__)
inline constexpr size_t kQuads = 1;
using LimbWord = uint32_t;
using LimbLane = uint64_t;
#else
inline constexpr size_t kQuads = 1;
using LimbWord = uint32_t;
using LimbLane = uint32_t;
#endif

struct Limb {
  static constexpr size_t kLanes = 4 * kQuads;
  using Raw [[gnu::vector_size(kLanes * sizeof(LimbLane))]] = LimbLane;

  static Limb Each(uint64_t value) { return {Raw{} + static_cast<LimbLane>(value)}; }
  static Limb Quad(LimbLane a, LimbLane b, LimbLane c, LimbLane d) {
#ifdef __AVX512IFMA__
    return {Raw{a, b, c, d, a, b, c, d}};
#else
    return {Raw{a, b, c, d}};
#endif
  }

  // Lane i is `value(i)`.
  static Limb Of(auto value) {
    return [&]<size_t... kI>(std::index_sequence<kI...>) {
      return Limb{Raw{static_cast<LimbLane>(value(kI))...}};
    }(std::make_index_sequence<kLanes>());
  }

  friend Limb operator+(Limb a, Limb b) { return {a.raw + b.raw}; }
  friend Limb operator-(Limb a, Limb b) { return {a.raw - b.raw}; }
  friend Limb operator<<(Limb a, int bits) { return {a.raw << bits}; }
  friend Limb operator>>(Limb a, int bits) { return {a.raw >> bits}; }

  Raw raw;
};

// Hides a value from the optimiser, which could branch on a mask, or regroup a long sum.
PQKX_INLINE Limb Opaque(Limb x) {
#ifdef __ARM_NEON
  asm("" : "+w"(x.raw));
#else
  asm("" : "+v"(x.raw));
#endif
  return x;
}

// Each quad from the lanes of that of `a`, numbered 0 to 3, and of `b`, numbered 4 to 7.
template <int k0, int k1, int k2, int k3>
PQKX_INLINE Limb Pick(Limb a, Limb b) {
#ifdef __AVX512IFMA__
  constexpr auto kAt = [](int lane) { return lane < 4 ? lane : lane + 4; };
  return {__builtin_shufflevector(a.raw, b.raw, kAt(k0), kAt(k1), kAt(k2), kAt(k3), kAt(k0) + 4,
                                  kAt(k1) + 4, kAt(k2) + 4, kAt(k3) + 4)};
#else
#ifdef __ARM_NEON
  // Where no lane moves, GCC would still look up a table of two registers.
  if constexpr (k0 % 4 == 0 && k1 % 4 == 1 && k2 % 4 == 2 && k3 % 4 == 3) {
    const Limb from_b = Opaque(Limb::Quad(-(k0 / 4), -(k1 / 4), -(k2 / 4), -(k3 / 4)));
    return {vbslq_u32(from_b.raw, b.raw, a.raw)};
  }
#endif
  return {__builtin_shufflevector(a.raw, b.raw, k0, k1, k2, k3)};
#endif
}

// All ones or all zeros in each lane.
struct LaneMask {
  Limb::Raw raw;
};

PQKX_INLINE LaneMask Equal(Limb a, Limb b) { return {Opaque({(Limb::Raw)(a.raw == b.raw)}).raw}; }

PQKX_INLINE Limb Choose(LaneMask mask, Limb if_set, Limb if_clear) {
  return {if_clear.raw ^ (mask.raw & (if_set.raw ^ if_clear.raw))};
}

// Each back end's file adds:
//   kHalvesApart         whether each half of a Sum takes instructions of its own
//   Halves(a, b)         the low half of Sum `a`, and the high half of `b`
//   LoadQuad(words)      four words, into every quad
//   Order<...>()         what makes Shuffle move lanes as Pick<...> does
//   Shuffle(x, order)    in a register, and in a time that does not depend on the order
//   LowBits<n>(sum)      as a Limb
// and its multiplications, whose meaning curve/range.h gives.

}  // namespace pqkx::PQKX_BACKEND::curve

#ifdef __ARM_NEON
#include "simd/quads_neon.h"  // IWYU pragma: export
#else
#include "simd/quads_x86.h"  // IWYU pragma: export
#endif
