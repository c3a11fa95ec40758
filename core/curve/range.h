// A stand-in for Limb and Sum that holds the least and the most that any lane can be.
//
// The curve's arithmetic is written for either. The compiler runs it on ranges, and so proves that
// no input makes a lane overflow or go below zero. There is no carry that only rare inputs take.
#pragma once

#include <algorithm>

#include "simd/quads.h"

namespace pqkx::PQKX_BACKEND::curve {

template <int kBits>
struct Range {
  static constexpr uint64_t kFull = ~uint64_t{0} >> (64 - kBits);

  static constexpr Range Each(uint64_t value) { return Checked(value, value, true); }
  static constexpr Range UpTo(uint64_t most) { return Checked(0, most, true); }
  static constexpr Range Quad(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    return Checked(std::min({a, b, c, d}), std::max({a, b, c, d}), true);
  }
  static constexpr Range Checked(uint64_t least, uint64_t most, bool exact) {
    return {least, most, exact && most <= kFull};
  }

  friend constexpr Range operator+(Range a, Range b) {
    return Checked(a.least + b.least, a.most + b.most,
                   a.exact && b.exact && a.most <= kFull - b.most);
  }
  friend constexpr Range operator-(Range a, Range b) {
    return Checked(a.least - b.most, a.most - b.least, a.exact && b.exact && a.least >= b.most);
  }
  friend constexpr Range operator<<(Range a, int bits) {
    return Checked(a.least << bits, a.most << bits, a.exact && a.most <= kFull >> bits);
  }
  friend constexpr Range operator>>(Range a, int bits) {
    return {a.least >> bits, a.most >> bits, a.exact};
  }
  friend constexpr Range Halves(Range a, Range b) {
    return {std::min(a.least, b.least), std::max(a.most, b.most), a.exact && b.exact};
  }

  uint64_t least = 0;
  uint64_t most = 0;
  bool exact = true;  // Nothing has wrapped round on the way here.
};

using LimbRange = Range<kBitsOf<LimbWord>>;
using SumRange = Range<64>;

template <int...>
constexpr LimbRange Pick(LimbRange a, LimbRange b) {
  return Halves(a, b);
}
constexpr LimbRange Choose(LaneMask /*mask*/, LimbRange a, LimbRange b) { return Halves(a, b); }
constexpr LimbRange Shuffle(LimbRange x, Limb /*order*/) { return x; }

template <int kBits>
constexpr LimbRange LowBits(SumRange x) {
  return LimbRange::Checked(0, Range<kBits>::kFull, x.exact);
}

#ifdef __AVX512IFMA__

// These add the low or the high 52 bits of the product of two factors of 52 bits.
constexpr SumRange MulAddLow(SumRange sum, LimbRange a, LimbRange b) {
  constexpr uint64_t kMost = Range<52>::kFull;
  const uint64_t most = b.most == 0 || a.most <= kMost / b.most ? a.most * b.most : kMost;
  return sum + SumRange{0, most, a.exact && b.exact && a.most <= kMost && b.most <= kMost};
}
constexpr SumRange MulAddHigh(SumRange sum, LimbRange a, LimbRange b) {
  const uint64_t most = ((a.most >> 26) + 1) * ((b.most >> 26) + 1);
  return sum + SumRange{0, most, MulAddLow({}, a, b).exact};
}

#else

// Whole products of factors of 32 bits. A narrow result must fit 32 bits too.
constexpr SumRange Mul(LimbRange a, LimbRange b) {
  return {a.least * b.least, a.most * b.most, a.exact && b.exact};
}
constexpr SumRange MulAdd(SumRange sum, LimbRange a, LimbRange b) { return sum + Mul(a, b); }
constexpr SumRange Widen(LimbRange x) { return {x.least, x.most, x.exact}; }
constexpr LimbRange Narrow(SumRange x) { return LimbRange::Checked(x.least, x.most, x.exact); }
constexpr LimbRange MulNarrow(LimbRange a, LimbRange b) { return Narrow(Mul(a, b)); }

#endif

}  // namespace pqkx::PQKX_BACKEND::curve
