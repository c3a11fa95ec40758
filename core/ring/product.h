// Products in the NTT domain: of polynomials, of vectors, and of a matrix and a vector.
#pragma once

#include "ring/ntt_plan.h"

namespace pqkx::PQKX_BACKEND {

// Entry by entry, where the NTT splits the ring completely.
template <typename R>
  requires(R::kN == 1 << R::kLayers)
NttPoly<R> operator*(const NttPoly<R>& a, const NttPoly<R>& b) {
  return Map([](auto x, auto y) { return R::MulReduced(x, y); }, a, b);
}

// A vector that is ready to be the right-hand side of dot products. It carries Montgomery's R, so
// a whole sum of products needs one reduction, and comes out with no factor.
template <typename R, size_t kRank>
class Multiplier;

// In 32-bit lanes, for a ring that splits completely.
template <typename R, size_t kRank>
  requires(R::kN == 1 << R::kLayers && sizeof(typename R::Lane) == 4)
class Multiplier<R, kRank> {
 public:
  Multiplier() = default;
  explicit Multiplier(const NttPoly<R, kRank>& y)
      : scaled_(Map(
            [](I32 x) { return R::template Mul<R::kQ>(x, R::template ConstantOf<R::kRadix>()); },
            y)) {}

  // The sum over j of y[j] times the polynomial at `a + j * stride`.
  [[gnu::noinline, gnu::flatten]] void Dot(const int32_t* a, size_t stride, int32_t* out) const {
    static_assert((kRank * R::MulBound(R::kQ) * R::kQ >> 32) + R::kQ / 2 + 1 < R::kQ);
    for (size_t i = 0; i < R::kN; i += I32::kLanes) {
      Wide sum = Wide::Mul(I32::Load(a + i), scaled_.Load(i));
      Unroll<kRank - 1>([&]<size_t kJ>() {
        sum = sum.MulAdd(I32::Load(a + (kJ + 1) * stride + i), scaled_.Load((kJ + 1) * R::kN + i));
      });
      Montgomery<R::kQ>(sum).Store(out + i);
    }
  }

 private:
  NttPoly<R, kRank> scaled_;
};

// In 16-bit lanes, for a ring that splits into factors X^2 - gamma (FIPS 203, Algorithm 12):
//   (a0 + a1 X)(y0 + y1 X) = (a0, a1).(y0, gamma y1) + (a0, a1).(y1, y0) X
template <typename R, size_t kRank>
  requires(R::kN == 2 << R::kLayers && sizeof(typename R::Lane) == 2)
class Multiplier<R, kRank> {
 public:
  Multiplier() = default;
  [[gnu::noinline, gnu::flatten]] explicit Multiplier(const NttPoly<R, kRank>& y) {
    constexpr size_t kLanes = I16::kLanes;
    constexpr size_t kSize = kRank * R::kN;
    Interleaved(
        kSize / kLanes,
        [&](size_t i) {
          const I16 v = y.Load(i * kLanes);
          return std::array{R::MulReduced(v, kGammas.Load(i * kLanes % R::kN)),
                            R::MulReduced(v, R::template ConstantOf<R::kRadix>())};
        },
        [&](size_t i, const auto& scaled) {
          for_low_.Store(i * kLanes, scaled[0]);
          for_high_.Store(i * kLanes, scaled[1]);
        });
    Interleaved(
        kSize / kStep,
        [&](size_t i) {
          const I32 pairs = I32::Load(&for_high_[i * kStep]);
          return (pairs << 16) | ShiftInZeros(pairs, 16);
        },
        [&](size_t i, I32 swapped) { swapped.Store(&for_high_[i * kStep]); });
  }

  [[gnu::noinline, gnu::flatten]] void Dot(const int16_t* a, size_t stride, int16_t* out) const {
    static_assert((2 * kRank * R::MulBound(R::kQ) * R::kQ >> 16) + R::kQ / 2 + 1 < R::kQ);
    const auto dot = [&](size_t step) {
      const size_t i = step * kStep;
      I32 pairs[kRank];
      I32 low[kRank];
      I32 high[kRank];
      Unroll<kRank>([&]<size_t kJ>() {
        pairs[kJ] = I32::Load(a + kJ * stride + i);
        low[kJ] = I32::Load(for_low_.At(kJ) + i);
        high[kJ] = I32::Load(for_high_.At(kJ) + i);
      });
      return MontgomeryPairs<R::kQ>(SumOfDotPairs(pairs, low), SumOfDotPairs(pairs, high));
    };
    Interleaved(R::kN / kStep, dot, [out](size_t step, I32 v) { v.Store(out + step * kStep); });
  }

 private:
  static constexpr size_t kStep = 2 * I32::kLanes;  // A vector of pairs.

  // R and gamma * R for each pair. The last layer's block with zeta leaves gamma = +zeta, -zeta.
  static constexpr auto kGammas = [] {
    typename R::template Constants<R::kN> table;
    for (size_t i = 0; i < R::kN; ++i) {
      const int64_t gamma = kZetas<R>[R::kN / 4 + i / 4] * (i % 4 == 1 ? 1 : -1);
      table.Set(i, R::kRadix * (i % 2 == 0 ? 1 : gamma));
    }
    return table;
  }();

  NttPoly<R, kRank> for_low_;
  NttPoly<R, kRank> for_high_;
};

template <typename R, size_t kRank>
Multiplier(const NttPoly<R, kRank>&) -> Multiplier<R, kRank>;

template <typename R, size_t kRank>
NttPoly<R> Dot(const NttPoly<R, kRank>& a, const Multiplier<R, kRank>& y) {
  NttPoly<R> out;
  y.Dot(a.data(), R::kN, out.data());
  return out;
}

// A y.
template <typename R, size_t kRank>
NttPoly<R, kRank> Times(const std::type_identity_t<NttMatrix<R, kRank>>& a,
                        const Multiplier<R, kRank>& y) {
  NttPoly<R, kRank> out;
  for (size_t i = 0; i < kRank; ++i) y.Dot(a.At(i * kRank), R::kN, out.At(i));
  return out;
}

// Transpose(A) y.
template <typename R, size_t kRank>
NttPoly<R, kRank> TransposeTimes(const std::type_identity_t<NttMatrix<R, kRank>>& a,
                                 const Multiplier<R, kRank>& y) {
  NttPoly<R, kRank> out;
  for (size_t i = 0; i < kRank; ++i) y.Dot(a.At(i), kRank * R::kN, out.At(i));
  return out;
}

// The inverse of every entry, for a prime q, by one exponentiation of their running product.
// If any entry is zero, so are some entries of the result.
template <typename R>
  requires(R::kN == 1 << R::kLayers)
[[gnu::flatten]] NttPoly<R> Invert(const NttPoly<R>& a) {
  // Several vectors of running products, so that no multiplication waits for the one before.
  using Running = Lanes<typename R::Lane, 4 * R::Vector::kLanes>;
  const auto each_vector = [](auto f) {
    Unroll<4>([&]<size_t kI>() { f(kI * R::Vector::kLanes); });
  };
  NttPoly<R> out;
  Running product;
  product.fill(1);
  for (size_t i = 0; i < R::kN; i += Running::kSize) {
    each_vector([&](size_t j) {
      out.Store(i + j, product.Load(j));
      product.Store(j, R::MulReduced(product.Load(j), a.Load(i + j)));
    });
  }
  Running inverse = product;
  for (int bit = std::bit_width(uint32_t{R::kQ - 2}) - 2; bit >= 0; --bit) {
    each_vector([&](size_t j) {
      const auto square = R::MulReduced(inverse.Load(j), inverse.Load(j));
      inverse.Store(j, (R::kQ - 2) >> bit & 1 ? R::MulReduced(square, product.Load(j)) : square);
    });
  }
  for (size_t i = R::kN; i > 0;) {
    i -= Running::kSize;
    each_vector([&](size_t j) {
      out.Store(i + j, R::MulReduced(out.Load(i + j), inverse.Load(j)));
      inverse.Store(j, R::MulReduced(inverse.Load(j), a.Load(i + j)));
    });
  }
  return out;
}

}  // namespace pqkx::PQKX_BACKEND
