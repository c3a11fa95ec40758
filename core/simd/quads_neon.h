// The rest of quads.h, for arm64 and ARMv7.
#pragma once

#include "simd/quads.h"

namespace pqkx::PQKX_BACKEND::curve {

// The compiler drops the work for a half that is never used.
struct Sum {
  friend Sum operator+(Sum a, Sum b) { return {a.low + b.low, a.high + b.high}; }
  friend Sum operator<<(Sum a, int bits) { return {a.low << bits, a.high << bits}; }
  friend Sum operator>>(Sum a, int bits) { return {a.low >> bits, a.high >> bits}; }

  uint64x2_t low;
  uint64x2_t high;
};
inline constexpr bool kHalvesApart = true;

PQKX_INLINE Sum Halves(Sum a, Sum b) { return {a.low, b.high}; }

PQKX_INLINE Limb LoadQuad(const LimbWord (&words)[4]) { return {vld1q_u32(words)}; }

// The instruction moves bytes.
template <uint32_t... kFrom>
PQKX_INLINE Limb Order() {
  return Limb::Quad((0x03020100 + 0x04040404 * kFrom)...);
}

#ifdef __aarch64__

PQKX_INLINE Limb Shuffle(Limb x, Limb order) {
  return {(Limb::Raw)vqtbl1q_u8((uint8x16_t)x.raw, (uint8x16_t)order.raw)};
}

PQKX_INLINE Sum Mul(Limb a, Limb b) {
  return {vmull_u32(vget_low_u32(a.raw), vget_low_u32(b.raw)), vmull_high_u32(a.raw, b.raw)};
}

PQKX_INLINE Sum MulAdd(Sum sum, Limb a, Limb b) {
  return {vmlal_u32(sum.low, vget_low_u32(a.raw), vget_low_u32(b.raw)),
          vmlal_high_u32(sum.high, a.raw, b.raw)};
}

PQKX_INLINE Limb Narrow(Sum x) { return {vuzp1q_u32((uint32x4_t)x.low, (uint32x4_t)x.high)}; }

#else

PQKX_INLINE Limb Shuffle(Limb x, Limb order) {
  const uint8x8x2_t table = {{vget_low_u8((uint8x16_t)x.raw), vget_high_u8((uint8x16_t)x.raw)}};
  return {(Limb::Raw)vcombine_u8(vtbl2_u8(table, vget_low_u8((uint8x16_t)order.raw)),
                                 vtbl2_u8(table, vget_high_u8((uint8x16_t)order.raw)))};
}

PQKX_INLINE Sum Mul(Limb a, Limb b) {
  return {vmull_u32(vget_low_u32(a.raw), vget_low_u32(b.raw)),
          vmull_u32(vget_high_u32(a.raw), vget_high_u32(b.raw))};
}

PQKX_INLINE Sum MulAdd(Sum sum, Limb a, Limb b) {
  return {vmlal_u32(sum.low, vget_low_u32(a.raw), vget_low_u32(b.raw)),
          vmlal_u32(sum.high, vget_high_u32(a.raw), vget_high_u32(b.raw))};
}

PQKX_INLINE Limb Narrow(Sum x) { return {vcombine_u32(vmovn_u64(x.low), vmovn_u64(x.high))}; }

#endif

PQKX_INLINE Limb MulNarrow(Limb a, Limb b) { return {a.raw * b.raw}; }

PQKX_INLINE Sum Widen(Limb x) {
  return {vmovl_u32(vget_low_u32(x.raw)), vmovl_u32(vget_high_u32(x.raw))};
}

template <int kBits>
PQKX_INLINE Limb LowBits(Sum x) {
  return {Narrow(x).raw & ((1U << kBits) - 1)};
}

}  // namespace pqkx::PQKX_BACKEND::curve
