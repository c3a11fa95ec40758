// Numbers modulo p = 2^255 - 19, one to a lane. L is Limb, or LimbRange for the proofs.
//
// Each product goes through CarryProduct, and each factor through CarryFactor. A radix does its
// carrying in one of the two.
#pragma once

#ifdef __AVX512IFMA__
#include "curve/radix51.h"  // IWYU pragma: export
#else
#include "curve/radix25.h"  // IWYU pragma: export
#endif

namespace pqkx::PQKX_BACKEND::curve {

// The element whose limb i is `limb(i)`.
PQKX_INLINE constexpr auto Limbwise(auto limb) {
  Element<decltype(limb(size_t{0}))> out;
  Unroll<kLimbs>([&]<size_t kI>() { out[kI] = limb(kI); });
  return out;
}

constexpr uint64_t LimbMask(size_t i) { return (uint64_t{1} << LimbBits(i)) - 1; }

// What every step may be given, and must give back.
inline constexpr auto kAnyElement =
    Limbwise([](size_t i) { return LimbRange::UpTo(LimbLimit(i)); });
inline constexpr auto kAnyFactor = CarryFactor(kAnyElement);

consteval bool Within(const Element<LimbRange>& a, const Element<LimbRange>& limit) {
  return std::ranges::equal(a, limit, [](auto x, auto y) { return x.exact && x.most <= y.most; });
}

template <typename L>
PQKX_INLINE constexpr Element<L> Constants(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return Limbwise([&](size_t i) { return i == 0 ? L::Quad(a, b, c, d) : L{}; });
}

template <int... kFrom, typename L>
PQKX_INLINE constexpr Element<L> Pick(const Element<L>& a, const Element<L>& b) {
  return Limbwise([&](size_t i) { return Pick<kFrom...>(a[i], b[i]); });
}

template <int... kFrom, typename L>
PQKX_INLINE constexpr Element<L> Pick(const Element<L>& a) {
  return Pick<kFrom...>(a, a);
}

template <typename S>
PQKX_INLINE constexpr Element<S> Halves(const Element<S>& a, const Element<S>& b) {
  return Limbwise([&](size_t i) { return Halves(a[i], b[i]); });
}

template <typename L>
PQKX_INLINE constexpr Element<L> Shuffle(const Element<L>& a, Limb order) {
  return Limbwise([&](size_t i) { return Shuffle(a[i], order); });
}

template <typename L>
PQKX_INLINE constexpr Element<L> Negative(const Element<L>& a) {
  return Limbwise(
      [&](size_t i) { return L::Each(kBias * (LimbMask(i) - (i == 0 ? 18 : 0))) - a[i]; });
}

// From (a, b, c, d) to (a + b, a - b, c + d, c - d).
template <typename L>
PQKX_INLINE constexpr Element<L> SumsAndDifferences(const Element<L>& a) {
  const Element<L> swapped = Pick<1, 0, 3, 2>(a);
  const Element<L> with_signs = Pick<0, 5, 2, 7>(a, Negative(a));
  return Limbwise([&](size_t i) { return swapped[i] + with_signs[i]; });
}

}  // namespace pqkx::PQKX_BACKEND::curve
