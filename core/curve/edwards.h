// Points of edwards25519, which maps to the same curve, and whose addition has no special cases
// (Hisil, Wong, Carter and Dawson, Asiacrypt 2008, section 3.1). A point fills a quad, as
// (Y, X, Z, T) with x = X / Z, y = Y / Z and xy = T / Z.
#pragma once

#include "curve/field.h"

namespace pqkx::PQKX_BACKEND::curve {

// (Y + X, Y - X, Z, T).
template <typename L>
PQKX_INLINE constexpr Element<L> Mixed(const Element<L>& point) {
  return CarryFactor(Pick<0, 1, 6, 7>(SumsAndDifferences(point), point));
}

// A point made ready to be added: (Y + X, Y - X, 2Z, -2dT), all times 121666, which clears the
// denominator of d = -121665 / 121666.
template <typename L>
PQKX_INLINE constexpr Element<L> Addend(const Element<L>& point) {
  const L scale = L::Quad(121666, 121666, 2 * 121666, 2 * 121665);
  return CarryFactor(CarryProduct(SmallProduct(Mixed(point), scale, {})));
}
static_assert(Within(Addend(kAnyElement), kAnyFactor));

// Adds the addend or subtracts it. For that, `order` exchanges its first two lanes, and `negate` is
// set in the last.
template <typename L>
PQKX_INLINE constexpr Element<L> Add(const Element<L>& point, const Element<L>& addend, Limb order,
                                     LaneMask negate) {
  const auto negative = Negative(addend);
  const auto with_sign =
      Limbwise([&](size_t i) { return Choose(negate, negative[i], Shuffle(addend[i], order)); });
  const auto b_a_d_minus_c = CarryProduct(Product(Mixed(point), CarryFactor(with_sign)));
  const auto h_e_f_g = CarryFactor(SumsAndDifferences(b_a_d_minus_c));
  return CarryProduct(Product(Pick<0, 1, 2, 0>(h_e_f_g), Pick<3, 2, 3, 1>(h_e_f_g)));
}
static_assert(Within(Add(kAnyElement, kAnyFactor, Limb{}, LaneMask{}), kAnyElement));

// The Montgomery u = (Z + Y) / (Z - Y), as a fraction in the low half.
template <typename L>
PQKX_INLINE constexpr Element<L> MontgomeryFraction(const Element<L>& point) {
  return CarryProduct(
      SmallProduct(CarryFactor(SumsAndDifferences(Pick<2, 0, 2, 0>(point))), L::Each(1), {}));
}
static_assert(Within(MontgomeryFraction(kAnyElement), kAnyElement));

}  // namespace pqkx::PQKX_BACKEND::curve
