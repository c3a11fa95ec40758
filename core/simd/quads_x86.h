// The rest of quads.h, for AVX2 and for AVX-512 with IFMA.
#pragma once

#include "simd/quads.h"

namespace pqkx::PQKX_BACKEND::curve {

using Sum = Limb;
inline constexpr bool kHalvesApart = false;

PQKX_INLINE Sum Halves(Sum a, Sum b) { return Pick<0, 1, 6, 7>(a, b); }

template <int kBits>
PQKX_INLINE Limb LowBits(Sum x) {
  return {x.raw & ((uint64_t{1} << kBits) - 1)};
}

#ifdef __AVX512IFMA__

PQKX_INLINE Limb LoadQuad(const LimbWord (&words)[4]) {
  return {(Limb::Raw)_mm512_broadcast_i64x4(_mm256_loadu_epi64(words))};
}

template <int... kFrom>
PQKX_INLINE Limb Order() {
  return {Limb::Raw{kFrom..., (kFrom + 4)...}};
}

PQKX_INLINE Limb Shuffle(Limb x, Limb order) {
  return {(Limb::Raw)_mm512_permutexvar_epi64((__m512i)order.raw, (__m512i)x.raw)};
}

PQKX_INLINE Sum MulAddLow(Sum sum, Limb a, Limb b) {
  return {(Limb::Raw)_mm512_madd52lo_epu64((__m512i)sum.raw, (__m512i)a.raw, (__m512i)b.raw)};
}

PQKX_INLINE Sum MulAddHigh(Sum sum, Limb a, Limb b) {
  return {(Limb::Raw)_mm512_madd52hi_epu64((__m512i)sum.raw, (__m512i)a.raw, (__m512i)b.raw)};
}

#else

PQKX_INLINE Limb LoadQuad(const LimbWord (&words)[4]) {
  return {(Limb::Raw)_mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i*)words))};
}

// The instruction moves 32 bits at a time.
template <uint64_t... kFrom>
PQKX_INLINE Limb Order() {
  return Limb::Quad((2 * kFrom | (2 * kFrom + 1) << 32)...);
}

PQKX_INLINE Limb Shuffle(Limb x, Limb order) {
  return {(Limb::Raw)_mm256_permutevar8x32_epi32((__m256i)x.raw, (__m256i)order.raw)};
}

PQKX_INLINE Sum Mul(Limb a, Limb b) {
  return {(Limb::Raw)_mm256_mul_epu32((__m256i)a.raw, (__m256i)b.raw)};
}
PQKX_INLINE Sum MulAdd(Sum sum, Limb a, Limb b) { return Opaque(sum + Mul(a, b)); }
PQKX_INLINE Limb MulNarrow(Limb a, Limb b) { return Mul(a, b); }
PQKX_INLINE Sum Widen(Limb x) { return x; }
PQKX_INLINE Limb Narrow(Sum x) { return x; }

#endif

}  // namespace pqkx::PQKX_BACKEND::curve
