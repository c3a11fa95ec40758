// What finding a point's coordinates in a basis takes: points with their y, the Tate pairing, and
// logarithms among the roots of unity.
#pragma once

#include "schemes/historic/sike_field.h"

namespace pqkx::PQKX_BACKEND::historic::sike {

// The points of order dividing n = kPrime^kExponent, which is one of the two parts of p + 1.
template <int kPrimeOfOrder>
struct Torsion {
  static constexpr int kPrime = kPrimeOfOrder;
  static constexpr int kExponent = kPrime == 2 ? kTwos : kThrees;
  static constexpr Natural kOrder = kPrime == 2 ? Smooth(kTwos, 0) : Smooth(0, kThrees);
  using Other = Torsion<5 - kPrime>;

  static Fp2 ToThePrime(const Fp2& x, int times = 1) {
    Fp2 power = x;
    for (int i = 0; i < times; ++i) power = kPrime == 2 ? Square(power) : Square(power) * power;
    return power;
  }
};

// (x / z, y / z), or the point at infinity if z is zero.
struct FullPoint {
  Fp2 x, y, z;

  FullPoint operator-() const { return {x, Fp2{} - y, z}; }
};

// y^2 = x^3 + a x^2 + x.
struct FullCurve {
  Fp2 a;

  // The line through two points has the slope rise / run.
  struct Chord {
    Fp2 rise, run;
    FullPoint sum;
  };

  // One of the two points with this x, and always the same. Its z is 1.
  std::optional<FullPoint> Lift(const Fp2& x) const {
    const Fp2 one = Fp2::Whole(1);
    const std::optional<Fp2> y = SquareRoot(((x + a) * x + one) * x);
    if (!y) return std::nullopt;
    return FullPoint{x, *y, one};
  }

  // The slope is (3x^2 + 2ax + 1) / 2y.
  Chord Tangent(const FullPoint& p) const {
    const Fp2 half = p.x + a * p.z;
    return WithSlope((half + half + p.x) * p.x + Square(p.z), (p.y + p.y) * p.z, p, half + p.x);
  }

  // In: neither is at infinity.
  Chord Through(const FullPoint& p, const FullPoint& q) const {
    const FullPoint scaled{p.x * q.z, p.y * q.z, p.z * q.z};
    const Fp2 other_x = q.x * p.z;
    const Fp2 rise = q.y * p.z - scaled.y;
    if (other_x == scaled.x && rise.IsZero()) return Tangent(p);
    return WithSlope(rise, other_x - scaled.x, scaled, scaled.x + other_x + a * scaled.z);
  }

  FullPoint Sum(const FullPoint& p, const FullPoint& q) const {
    if (p.z.IsZero()) return q;
    return q.z.IsZero() ? p : Through(p, q).sum;
  }

  // [m]P + [n]Q.
  FullPoint Combination(const Natural& m, const FullPoint& p, const Natural& n,
                        const FullPoint& q) const {
    const FullPoint addends[] = {{}, p, q, Sum(p, q)};
    FullPoint sum{};
    for (int bit = std::max(BitLength(m), BitLength(n)) - 1; bit >= 0; --bit) {
      sum = Sum(Tangent(sum).sum, addends[BitOf(m, bit) + 2 * BitOf(n, bit)]);
    }
    return sum;
  }

  // The sum has x3 = slope^2 - (x1 + x2 + a) and y3 = slope (x1 - x3) - y1.
  // In: `xs` is (x1 + x2 + a) p.z.
  static Chord WithSlope(const Fp2& rise, const Fp2& run, const FullPoint& p, const Fp2& xs) {
    const Fp2 square = Square(run);
    const Fp2 cube = square * run;
    const Fp2 x3 = Square(rise) * p.z - square * xs;
    return {rise, run, {run * x3, rise * (square * p.x - x3) - cube * p.y, cube * p.z}};
  }
};

// A factor of Miller's function: the chord from P, over the vertical through its sum, at a point
// whose z is 1. The final power removes any factor in Fp, so a conjugate serves as an inverse.
inline Fp2 MillerFactor(const FullPoint& p, const FullCurve::Chord& chord, const FullPoint& at) {
  const auto& [rise, run, sum] = chord;
  if (run.IsZero()) return (at.x * p.z - p.x) * p.z.Conjugate();
  const Fp2 vertical = at.x * sum.z - sum.x;
  return (run * (at.y * sum.z + sum.y) - rise * vertical) * (run * vertical).Conjugate();
}

// The reduced Tate pairings of R, which has order n, with two points that are not its multiples.
// On these curves the pairing is alternating, as Weil's is.
template <typename Group>
std::array<Fp2, 2> Pairings(const FullCurve& curve, FullPoint r,
                            const std::array<FullPoint, 2>& with) {
  std::array<Fp2, 2> values{Fp2::Whole(1), Fp2::Whole(1)};
  const auto follow = [&](const FullPoint& from, const FullCurve::Chord& chord) {
    for (size_t i = 0; i < 2; ++i) values[i] = values[i] * MillerFactor(from, chord, with[i]);
    return chord.sum;
  };
  for (int step = 0; step < Group::kExponent; ++step) {
    for (Fp2& value : values) value = Group::ToThePrime(value);
    const FullPoint twice = follow(r, curve.Tangent(r));
    r = Group::kPrime == 2 ? twice : follow(r, curve.Through(r, twice));
  }
  // To the power (p^2 - 1) / n, which is p - 1 times the other part of p + 1.
  for (Fp2& value : values) value = Power(value.Conjugate() / value, Group::Other::kOrder);
  return values;
}

// A root of unity, and then three of its powers.
using BaseAndPowers = std::array<Fp2, 4>;
using DigitOfEach = std::array<uint8_t, 3>;

// Pohlig and Hellman's method, by halves: the low digits of a logarithm are those in a smaller
// group, and dividing them out leaves another. In: the base has the order kPrime^digits.size().
template <typename Group>
void FindDigits(BaseAndPowers roots, std::span<DigitOfEach> digits) {
  Fp2& base = roots[0];
  if (digits.size() == 1) {
    const Fp2 one = Fp2::Whole(1);
    for (size_t i = 0; i < 3; ++i) {
      digits[0][i] = roots[i + 1] == one ? 0 : 1 + (roots[i + 1] != base);
    }
    return;
  }
  const auto low = digits.first(digits.size() / 2);
  const auto high = digits.subspan(low.size());
  BaseAndPowers smaller = roots;
  for (Fp2& root : smaller) root = Group::ToThePrime(root, high.size());
  FindDigits<Group>(smaller, low);
  for (const DigitOfEach& digit : low) {
    for (size_t i = 0; i < 3; ++i) {
      for (int k = 0; k < digit[i]; ++k) roots[i + 1] = roots[i + 1] * base.Conjugate();
    }
    base = Group::ToThePrime(base);
  }
  FindDigits<Group>(roots, high);
}

// In: the base has the order n.
template <typename Group>
std::array<Natural, 3> Logarithms(const BaseAndPowers& roots) {
  std::array<DigitOfEach, Group::kExponent> digits;
  FindDigits<Group>(roots, digits);
  std::array<Natural, 3> logarithms{};
  for (int place = Group::kExponent - 1; place >= 0; --place) {
    for (size_t i = 0; i < 3; ++i) {
      Natural next{digits[place][i]};
      for (int k = 0; k < Group::kPrime; ++k) next = Add<false>(next, logarithms[i]);
      logarithms[i] = next;
    }
  }
  return logarithms;
}

}  // namespace pqkx::PQKX_BACKEND::historic::sike
