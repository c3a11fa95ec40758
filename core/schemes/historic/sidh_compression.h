// A basis P, Q of the points of order n, in 3.5 log p bits for 6.
//
// Both sides can work out one basis R, S from the curve alone, and P and Q have four coordinates
// in it. Multiplying both points by a unit changes no kernel P + [k]Q, so one coordinate is made 1:
//
//   P' = R + [b]S,  Q' = [c]R + [d]S
//
// If P's coordinate along R is no unit, R and S first change places.
#pragma once

#include "schemes/describe.h"
#include "schemes/historic/sidh_pairing.h"
#include "schemes/historic/sike_isogeny.h"

namespace pqkx::PQKX_BACKEND::historic::sike {

template <typename Group>
Point TimesPrime(const Curve& curve, Point p, int times) {
  for (int i = 0; i < times; ++i) {
    p = Group::kPrime == 2 ? curve.Double(p) : ThreeIsogeny::TimesDegree(curve, p);
  }
  return p;
}

// R and S are the first two independent points of order n among the multiples, by the other part
// of p + 1, of the points with x = 1 + i, 2 + i, and so on. None if the curve is not of the kind
// that p + 1 annihilates, which its first point shows.
template <typename Group>
std::optional<std::array<FullPoint, 2>> BasisOfCurve(const FullCurve& full) {
  constexpr Limb kMostTries = 256;  // Each finds S with a chance of at least 1/4.
  using Other = typename Group::Other;
  const Fp2 one = Fp2::Whole(1);
  if (Square(full.a) == Fp2::Whole(4)) return std::nullopt;  // Singular.
  const Curve curve{full.a + one + one, Fp2::Whole(4)};

  std::optional<FullPoint> r;
  Point under_r{};  // The multiple of prime order. Points are independent if these differ.
  for (Limb real = 1; real <= kMostTries; ++real) {
    const Fp2 x{ToFp({real}), one.real};
    if (!full.Lift(x)) continue;
    const Point point = TimesPrime<Other>(curve, {x, one}, Other::kExponent);
    const Point under = TimesPrime<Group>(curve, point, Group::kExponent - 1);
    if (under.z.IsZero()) continue;
    if (!TimesPrime<Group>(curve, under, 1).z.IsZero()) break;
    if (r && under.x * under_r.z == under_r.x * under.z) continue;
    const std::optional<FullPoint> found = full.Lift(point.x / point.z);
    if (r && found) return std::array{*r, *found};
    r = found;
    under_r = under;
  }
  return std::nullopt;
}

template <typename Group>
struct CompressedBasis {
  static constexpr int kFpBits = BitLength(kP);
  static constexpr int kScalarBits = BitLength(Add<true>(Group::kOrder, {1}));

  // In the order of the fields below, low bit first, and then zeros to fill the last byte.
  static constexpr std::array kWidths{kFpBits, kFpBits, kScalarBits, kScalarBits, kScalarBits, 1};
  static constexpr size_t kBits = 2 * kFpBits + 3 * kScalarBits + 1;
  static constexpr size_t kBytes = FieldBytes(kBits, 1);

  FullCurve curve;
  std::array<Natural, 3> coordinates;  // b, c and d.
  bool swapped;

  // In: a basis that an isogeny of this side's gave.
  static CompressedBasis Of(const Basis& basis) {
    const Curve through = Curve::Through(basis);
    const FullCurve curve{Fp2::Whole(4) * through.a24 / through.c24 - Fp2::Whole(2)};
    const auto own = BasisOfCurve<Group>(curve);
    const std::optional<FullPoint> p = curve.Lift(basis[0]);
    std::optional<FullPoint> q = curve.Lift(basis[1]);
    if (!own || !p || !q) return {};  // Once in 2^104 keys. The other side refuses it.
    const FullPoint difference = curve.Sum(*p, -*q);
    if (difference.x != basis[2] * difference.z) q = -*q;

    // With g = t(R, S), a point [u]R + [v]S pairs with -S to give g^u, and with R to give g^v.
    auto along_r = Pairings<Group>(curve, -(*own)[1], {*p, *q});
    auto along_s = Pairings<Group>(curve, (*own)[0], {*p, *q});
    const bool swapped = Group::ToThePrime(along_r[0], Group::kExponent - 1) == Fp2::Whole(1);
    if (swapped) std::swap(along_r, along_s);
    // Taking the first as the base divides the others by it.
    return {curve, Logarithms<Group>({along_r[0], along_s[0], along_r[1], along_s[1]}), swapped};
  }

  Refusal Decompress(Basis& basis) const {
    const auto& [b, c, d] = coordinates;
    if (Residue(d) == Residue(b) * Residue(c) % Group::kPrime) return "its points are not a basis";
    auto own = BasisOfCurve<Group>(curve);
    if (!own) return "its curve is not supersingular";
    auto& [r, s] = *own;
    if (swapped) std::swap(r, s);
    const FullPoint p = curve.Combination({1}, r, b, s);
    const FullPoint q = curve.Combination(c, r, d, s);
    const FullPoint difference = curve.Sum(p, -q);
    basis = {p.x / p.z, q.x / q.z, difference.x / difference.z};
    // FourIsogeny cannot have (0, 0) in its kernel, so that must be a multiple of Q and not of P.
    // It is one of the points whose x is a square.
    if (Group::kPrime == 2 && !SquareRoot(basis[1])) return "its points are in the wrong order";
    return kAccepted;
  }

  void Encode(Out<kBytes> out) const {
    const auto& [b, c, d] = coordinates;
    const Natural fields[] = {
        ToNatural(curve.a.real), ToNatural(curve.a.imaginary), b, c, d, {swapped}};
    std::ranges::fill(out, 0);
    for (size_t field = 0, at = 0; field < kWidths.size(); ++field) {
      for (int i = 0; i < kWidths[field]; ++i, ++at)
        out[at / 8] |= BitOf(fields[field], i) << at % 8;
    }
  }

  Refusal Decode(In<kBytes> in) {
    std::array<Natural, kWidths.size()> fields{};
    for (size_t field = 0, at = 0; field < kWidths.size(); ++field) {
      for (int i = 0; i < kWidths[field]; ++i, ++at) {
        fields[field][i / kLimbBits] |= static_cast<Limb>(Bit(in, at)) << i % kLimbBits;
      }
    }
    const auto& [real, imaginary, b, c, d, flag] = fields;
    if (!IsBelow(real, kP) || !IsBelow(imaginary, kP)) return kOutOfRange;
    *this = {{{ToFp(real), ToFp(imaginary)}}, {b, c, d}, flag[0] != 0};
    for (const Natural& coordinate : coordinates) {
      if (!IsBelow(coordinate, Group::kOrder)) return kOutOfRange;
    }
    return in.back() >> (kBits - 8 * (kBytes - 1)) == 0 ? kAccepted : "its spare bits are set";
  }

  // Modulo the prime. A limb's base is 1 modulo 3.
  static Limb Residue(const Natural& x) {
    if (Group::kPrime == 2) return x[0] % 2;
    Limb sum = 0;
    for (const Limb limb : x) sum += limb % 3;
    return sum % 3;
  }
};

}  // namespace pqkx::PQKX_BACKEND::historic::sike
