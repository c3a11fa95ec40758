// Products modulo 2^255 - 19 for a multiplier of 32 bits: ten limbs, of 26 and 25 bits in turn.
#pragma once

#include <array>

#include "curve/range.h"

namespace pqkx::PQKX_BACKEND::curve {

inline constexpr size_t kLimbs = 10;
constexpr int LimbBits(size_t i) { return i % 2 == 0 ? 26 : 25; }

// The most that a limb of an element holds between steps, and a multiple of p that exceeds it.
constexpr uint64_t LimbLimit(size_t i) { return (uint64_t{1} << LimbBits(i)) + (1 << 18); }
inline constexpr uint64_t kBias = 2;

template <typename L>
using Element = std::array<L, kLimbs>;

// Limbs i and j meet in column i + j. Past the last that wraps round, times 19, and two odd limbs
// count double, since each starts half a bit late.
template <typename L>
PQKX_INLINE constexpr auto Product(const Element<L>& a, const Element<L>& b) {
  Element<decltype(Mul(a[0], b[0]))> columns;
  Element<L> wrapped;
  Unroll<kLimbs>([&]<size_t kJ>() { wrapped[kJ] = MulNarrow(b[kJ], L::Each(19)); });
  Unroll<kLimbs * kLimbs>([&]<size_t kN>() {
    constexpr size_t kI = kN / kLimbs;
    constexpr size_t kColumn = kN % kLimbs;
    constexpr size_t kJ = (kLimbs + kColumn - kI) % kLimbs;
    const L left = kI % 2 == 1 && kJ % 2 == 1 ? a[kI] + a[kI] : a[kI];
    const L right = kI > kColumn ? wrapped[kJ] : b[kJ];
    columns[kColumn] = kI == 0 ? Mul(left, right) : MulAdd(columns[kColumn], left, right);
  });
  return columns;
}

template <typename L>
PQKX_INLINE constexpr auto Square(const Element<L>& a) {
  Element<decltype(Mul(a[0], a[0]))> columns;
  Unroll<kLimbs * kLimbs>([&]<size_t kN>() {
    constexpr size_t kI = kN / kLimbs;
    constexpr size_t kColumn = kN % kLimbs;
    constexpr size_t kJ = (kLimbs + kColumn - kI) % kLimbs;
    if constexpr (kI <= kJ) {
      const L left = kI < kJ ? a[kI] + a[kI] : a[kI];
      L right = kI > kColumn ? MulNarrow(a[kJ], L::Each(19)) : a[kJ];
      if (kI % 2 == 1 && kJ % 2 == 1) right = right + right;
      columns[kColumn] = kI == 0 ? Mul(left, right) : MulAdd(columns[kColumn], left, right);
    }
  });
  return columns;
}

// a * small + addend.
template <typename L>
PQKX_INLINE constexpr auto SmallProduct(const Element<L>& a, L small, const Element<L>& addend) {
  Element<decltype(Mul(a[0], small))> columns;
  Unroll<kLimbs>([&]<size_t kI>() { columns[kI] = MulAdd(Widen(addend[kI]), a[kI], small); });
  return columns;
}

// Two chains of five limbs run side by side, and each ends in the start of the other.
template <typename S>
PQKX_INLINE constexpr auto CarryProduct(Element<S> columns) {
  Element<decltype(Narrow(columns[0]))> out;
  Unroll<kLimbs>([&]<size_t kN>() {
    constexpr size_t kI = kN / 2 + kN % 2 * 5;
    if constexpr (kN >= 2) columns[kI] = columns[kI] + (columns[kI - 1] >> LimbBits(kI - 1));
    out[kI] = LowBits<LimbBits(kI)>(columns[kI]);
  });
  const auto finish = [&]<size_t kI>(S carry) {
    const S sum = Widen(out[kI]) + carry;
    out[kI] = LowBits<LimbBits(kI)>(sum);
    out[kI + 1] = out[kI + 1] + Narrow(sum >> LimbBits(kI));
  };
  const S top = columns[9] >> LimbBits(9);
  finish.template operator()<5>(columns[4] >> LimbBits(4));
  finish.template operator()<0>(top + (top << 1) + (top << 4));
  return out;
}

// A sum or difference of two elements fits the multiplier as it is.
template <typename L>
PQKX_INLINE constexpr Element<L> CarryFactor(const Element<L>& a) {
  return a;
}

}  // namespace pqkx::PQKX_BACKEND::curve
