// The field of p = 2^372 3^239 - 1 elements, and its extension by i^2 = -1.
#pragma once

#include <algorithm>
#include <optional>

#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND::historic::sike {

#ifdef __SIZEOF_INT128__
using Limb = uint64_t;
using DoubleLimb = __uint128_t;
#else
using Limb = uint32_t;
using DoubleLimb = uint64_t;
#endif

inline constexpr int kTwos = 372;
inline constexpr int kThrees = 239;
inline constexpr size_t kFpBytes = 94;
inline constexpr int kLimbBits = kBitsOf<Limb>;
inline constexpr int kLimbs = 768 / kLimbBits;

using Natural = std::array<Limb, kLimbs>;  // Lowest limb first.

// a + b, or a + ~b + 1, modulo 2^768. Negative results have the top bit set.
template <bool kSubtract>
constexpr Natural Add(const Natural& a, const Natural& b) {
  Natural sum{};
  DoubleLimb carry = kSubtract;
#pragma GCC unroll 12
  for (int i = 0; i < kLimbs; ++i) {
    carry += DoubleLimb{a[i]} + (kSubtract ? ~b[i] : b[i]);
    sum[i] = carry;
    carry >>= kLimbBits;
  }
  return sum;
}

constexpr bool IsNegative(const Natural& x) { return x.back() >> (kLimbBits - 1) != 0; }

constexpr bool IsBelow(const Natural& a, const Natural& b) { return IsNegative(Add<true>(a, b)); }

constexpr bool BitOf(const Natural& x, int i) { return x[i / kLimbBits] >> (i % kLimbBits) & 1; }

constexpr int BitLength(const Natural& x) {
  int length = kLimbs * kLimbBits;
  while (length > 0 && !BitOf(x, length - 1)) --length;
  return length;
}

// 2^twos 3^threes.
constexpr Natural Smooth(int twos, int threes) {
  Natural x{};
  x[twos / kLimbBits] = Limb{1} << (twos % kLimbBits);
  for (int i = 0; i < threes; ++i) x = Add<false>(x, Add<false>(x, x));
  return x;
}

inline constexpr Natural kPPlusOne = Smooth(kTwos, kThrees);
inline constexpr Natural kP = Add<true>(kPPlusOne, {1});

// x 2^768 modulo p, in 0..p-1.
struct Fp {
  Natural limbs;

  bool operator==(const Fp&) const = default;

  // In: below 2p.
  static constexpr Fp Reduced(const Natural& x) {
    const Natural less = Add<true>(x, kP);
    return {IsNegative(less) ? x : less};
  }

  friend constexpr Fp operator+(const Fp& a, const Fp& b) {
    return Reduced(Add<false>(a.limbs, b.limbs));
  }
  friend Fp operator-(const Fp& a, const Fp& b) {
    const Natural difference = Add<true>(a.limbs, b.limbs);
    return {IsNegative(difference) ? Add<false>(difference, kP) : difference};
  }

  // Montgomery's product, column by column. As p = -1 modulo a limb, the multiple m of p that
  // clears a column is that column's own value; and the low limbs of p + 1 are zero.
  [[gnu::noinline]] friend Fp operator*(const Fp& a, const Fp& b) {
    Limb columns[2 * kLimbs];  // m, and then the result.
    DoubleLimb sum = 0;
#pragma GCC unroll 24
    for (int k = 0; k < 2 * kLimbs; ++k) {
      Limb overflow = 0;
#pragma GCC unroll 12
      for (int i = std::max(0, k - kLimbs + 1); i <= std::min(k, kLimbs - 1); ++i) {
        overflow += __builtin_add_overflow(sum, DoubleLimb{a.limbs[i]} * b.limbs[k - i], &sum);
        if (k - i < kTwos / kLimbBits) continue;
        overflow += __builtin_add_overflow(sum, DoubleLimb{columns[i]} * kPPlusOne[k - i], &sum);
      }
      columns[k] = sum;
      sum = sum >> kLimbBits | DoubleLimb{overflow} << kLimbBits;
    }
    Natural result;
    std::memcpy(result.data(), columns + kLimbs, sizeof result);
    return Reduced(result);
  }
};

inline constexpr Fp kRadixSquared = [] {
  Fp x{{1}};
  for (int i = 0; i < 2 * 768; ++i) x = x + x;
  return x;
}();

inline Fp ToFp(const Natural& x) { return Fp{x} * kRadixSquared; }
inline Natural ToNatural(const Fp& x) { return (x * Fp{{1}}).limbs; }

inline Fp Square(const Fp& x) { return x * x; }

// In: an exponent above zero.
template <typename Element>
Element Power(const Element& x, const Natural& exponent) {
  Element power = x;
  for (int bit = BitLength(exponent) - 2; bit >= 0; --bit) {
    power = Square(power);
    if (BitOf(exponent, bit)) power = power * x;
  }
  return power;
}

// Zero for zero.
inline Fp Inverse(const Fp& x) { return Power(x, Add<true>(kP, {2})); }

struct Fp2 {
  static constexpr size_t kBytes = 2 * kFpBytes;

  Fp real, imaginary;

  static Fp2 Whole(Limb n) { return {ToFp({n}), {}}; }

  bool operator==(const Fp2&) const = default;
  bool IsZero() const { return *this == Fp2{}; }
  Fp Norm() const { return real * real + imaginary * imaginary; }
  Fp2 Conjugate() const { return {real, Fp{} - imaginary}; }  // The power p.

  [[gnu::noinline]] friend Fp2 operator+(const Fp2& a, const Fp2& b) {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }
  [[gnu::noinline]] friend Fp2 operator-(const Fp2& a, const Fp2& b) {
    return {a.real - b.real, a.imaginary - b.imaginary};
  }
  [[gnu::noinline]] friend Fp2 operator*(const Fp2& a, const Fp2& b) {
    const Fp reals = a.real * b.real;
    const Fp imaginaries = a.imaginary * b.imaginary;
    return {reals - imaginaries,
            Loose(a.real, a.imaginary) * Loose(b.real, b.imaginary) - reals - imaginaries};
  }
  [[gnu::noinline]] friend Fp2 Square(const Fp2& a) {
    return {Loose(a.real, a.imaginary) * (a.real - a.imaginary),
            Loose(a.real, a.real) * a.imaginary};
  }
  friend Fp2 operator/(const Fp2& a, const Fp2& b) {
    const Fp scale = Inverse(b.Norm());
    return a * Fp2{b.real * scale, Fp{} - b.imaginary * scale};
  }

  // A sum that is only good as a factor: 2^768 is so far above p that it need not be reduced.
  static Fp Loose(const Fp& a, const Fp& b) { return {Add<false>(a.limbs, b.limbs)}; }

  void Encode(uint8_t* out) const {
    std::memcpy(out, ToNatural(real).data(), kFpBytes);
    std::memcpy(out + kFpBytes, ToNatural(imaginary).data(), kFpBytes);
  }

  // False if a part is p or more.
  bool Decode(const uint8_t* in) {
    for (Fp* part : {&real, &imaginary}) {
      Natural x{};
      std::memcpy(x.data(), std::exchange(in, in + kFpBytes), kFpBytes);
      if (!IsBelow(x, kP)) return false;
      *part = ToFp(x);
    }
    return true;
  }
};

// As p = 3 modulo 4, x^((p + 1) / 4) is a root of either x or -x.
inline Fp2 SquareRoot(const Fp& x) {
  constexpr Natural kExponent = Smooth(kTwos - 2, kThrees);
  const Fp root = Power(x, kExponent);
  return Square(root) == x ? Fp2{root, {}} : Fp2{{}, root};
}

// x is a square if its norm is one in the smaller field, s^2. Then (x + s)^2 = 2 Re(x + s) x.
inline std::optional<Fp2> SquareRoot(const Fp2& x) {
  if (x.imaginary == Fp{}) return SquareRoot(x.real);
  const Fp2 s = SquareRoot(x.Norm());
  if (s.real == Fp{}) return std::nullopt;
  const Fp2 sum = x + s;
  return sum / SquareRoot(sum.real + sum.real);
}

}  // namespace pqkx::PQKX_BACKEND::historic::sike
