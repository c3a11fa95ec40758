// A multiple of any point, by the Montgomery ladder (RFC 7748, section 5). One ladder fills a quad.
#pragma once

#include "curve/field.h"

namespace pqkx::PQKX_BACKEND::curve {

// `points` is (x2, z2, x3, z3), and `base` has (1, x1) in its high half. The names are the RFC's.
// The two orders put the point to be doubled first: (0, 1, 0, 1) and (0, 1, 3, 2), or with the
// points exchanged.
template <typename L>
PQKX_INLINE constexpr Element<L> LadderStep(const Element<L>& points, const Element<L>& base,
                                            Limb left_order, Limb right_order) {
  const auto a_b_c_d = CarryFactor(SumsAndDifferences(points));
  const auto a_b_d_c = Shuffle(a_b_c_d, right_order);
  auto columns = Product(Shuffle(a_b_c_d, left_order), a_b_d_c);
  if constexpr (kHalvesApart) columns = Halves(Square(a_b_d_c), columns);
  const auto aa_bb_da_cb = CarryProduct(columns);

  // (AA + BB, E, DA + CB, DA - CB), and from it (AA, AA + a24 E, x3, z3 / x1).
  const auto mixed = CarryFactor(SumsAndDifferences(aa_bb_da_cb));
  const auto left = CarryProduct(
      Halves(SmallProduct(mixed, L::Quad(0, 121666, 0, 0), aa_bb_da_cb), Square(mixed)));
  const auto bb_e_1_x1 = Pick<0, 1, 6, 7>(Pick<1, 5, 3, 7>(CarryFactor(aa_bb_da_cb), mixed), base);
  return CarryProduct(Product(CarryFactor(left), bb_e_1_x1));
}
static_assert(Within(LadderStep(kAnyElement, kAnyFactor, Limb{}, Limb{}), kAnyElement));

}  // namespace pqkx::PQKX_BACKEND::curve
