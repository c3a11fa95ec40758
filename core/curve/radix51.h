// Products modulo 2^255 - 19 for a multiplier of 52 bits: five limbs of 51 bits.
#pragma once

#include <array>

#include "curve/range.h"

namespace pqkx::PQKX_BACKEND::curve {

inline constexpr size_t kLimbs = 5;
constexpr int LimbBits(size_t /*i*/) { return 51; }

// The most that a limb of an element holds between steps, and a multiple of p that exceeds it.
constexpr uint64_t LimbLimit(size_t /*i*/) { return uint64_t{3} << 59; }
inline constexpr uint64_t kBias = 1 << 10;

template <typename L>
using Element = std::array<L, kLimbs>;

// Ten columns as five, since 2^255 = 19.
template <typename L>
PQKX_INLINE constexpr Element<L> Fold(auto column) {
  Element<L> out;
  Unroll<kLimbs>([&]<size_t kI>() {
    const L top = column(kI + kLimbs);
    out[kI] = (column(kI) + top) + ((top << 1) + (top << 4));
  });
  return out;
}

// The high part of a product starts at bit 52, so it counts double in the next column.
template <typename L>
PQKX_INLINE constexpr Element<L> Product(const Element<L>& a, const Element<L>& b) {
  L once[2 * kLimbs] = {};
  L twice[2 * kLimbs] = {};
  Unroll<kLimbs * kLimbs>([&]<size_t kN>() {
    constexpr size_t kI = kLimbs - 1 - kN / kLimbs;
    constexpr size_t kJ = kLimbs - 1 - kN % kLimbs;
    twice[kI + kJ + 1] = MulAddHigh(twice[kI + kJ + 1], a[kI], b[kJ]);
    once[kI + kJ] = MulAddLow(once[kI + kJ], a[kI], b[kJ]);
  });
  return Fold<L>([&](size_t i) { return once[i] + (twice[i] << 1); });
}

template <typename L>
PQKX_INLINE constexpr Element<L> Square(const Element<L>& a) {
  L times[3][2 * kLimbs] = {};  // Once, twice and four times.
  Unroll<kLimbs * kLimbs>([&]<size_t kN>() {
    constexpr size_t kI = kLimbs - 1 - kN / kLimbs;
    constexpr size_t kJ = kLimbs - 1 - kN % kLimbs;
    if constexpr (kI <= kJ) {
      L& high = times[kI < kJ ? 2 : 1][kI + kJ + 1];
      L& low = times[kI < kJ ? 1 : 0][kI + kJ];
      high = MulAddHigh(high, a[kI], a[kJ]);
      low = MulAddLow(low, a[kI], a[kJ]);
    }
  });
  return Fold<L>([&](size_t i) { return times[0][i] + (times[1][i] << 1) + (times[2][i] << 2); });
}

// a * small + addend.
template <typename L>
PQKX_INLINE constexpr Element<L> SmallProduct(const Element<L>& a, L small,
                                              const Element<L>& addend) {
  Element<L> out;
  Unroll<kLimbs>([&]<size_t kI>() {
    const L high = MulAddHigh(L{}, a[(kI + kLimbs - 1) % kLimbs], small);
    out[kI] = MulAddLow(addend[kI], a[kI], small);
    out[kI] = kI == 0 ? MulAddLow(out[kI], high, L::Each(2 * 19)) : out[kI] + (high << 1);
  });
  return out;
}

// Even a sum of two carried elements is too wide for the multiplier. So a product stays as it is,
// and the carry comes after the additions.
template <typename L>
PQKX_INLINE constexpr Element<L> CarryProduct(const Element<L>& columns) {
  return columns;
}

template <typename L>
PQKX_INLINE constexpr Element<L> CarryFactor(const Element<L>& a) {
  Element<L> out;
  out[0] = MulAddLow(LowBits<51>(a[0]), a[kLimbs - 1] >> 51, L::Each(19));
  Unroll<kLimbs - 1>([&]<size_t kI>() { out[kI + 1] = LowBits<51>(a[kI + 1]) + (a[kI] >> 51); });
  return out;
}

}  // namespace pqkx::PQKX_BACKEND::curve
