// What NewHope shares with its first version of 2016.
//
// NewHope lists NTT entries in their natural order, and the engine lists them bit-reversed. So a
// polynomial is permuted on its way to or from bytes, and nowhere else.
#pragma once

#include "ring/bit_reverse.h"
#include "ring/ntt.h"
#include "ring/product.h"
#include "ring/sample.h"

namespace pqkx::PQKX_BACKEND {

inline constexpr int32_t kNewHopeQ = 12289;
using NewHopeRing512 = Ring<512, kNewHopeQ, 10968>;
using NewHopeRing1024 = Ring<1024, kNewHopeQ, 7>;

template <typename Rq>
struct NewHopeEncoding {
  static constexpr size_t kPolyBytes = kPackedBytes<14, NttPoly<Rq>>;

  static Buffer<kPolyBytes> EncodePolynomial(const NttPoly<Rq>& p) {
    return Packed<14>(BitReverse(Canonical(p)));
  }

  // The caller refuses the result if AnyAtLeast(q).
  static NttPoly<Rq> DecodePolynomial(In<kPolyBytes> bytes) {
    return BitReverse(Unpack<14, NttPoly<Rq>>(bytes));
  }
};

// Reads 16-bit numbers and keeps those below 5q, reduced, until `bytes` or `out` runs out.
// Returns what is left of `out`. For public data only.
inline std::span<int16_t> SampleBelow5QVartime(ByteView bytes, std::span<int16_t> out) {
  const uint8_t* in = bytes.data();
  const uint8_t* const in_end = in + bytes.size();
  int16_t* next = out.data();
  int16_t* const end = next + out.size();
  // Lanes read a number from 2^15 on as 2^16 less. Adding this makes it 5q less.
  constexpr int16_t kExcess = (1 << 16) - 5 * kNewHopeQ;
#if PQKX_VECTOR_BYTES
  for (; in_end - in >= ptrdiff_t{sizeof(I16)} && end - next >= ptrdiff_t{I16::kLanes};
       in += sizeof(I16)) {
    const I16 x = I16::Load(in);
    const I16 congruent = x + (SignMask(x) & kExcess);
    next = KeptVartime(Modulus<kNewHopeQ>::Reduce(congruent), ~x | congruent).Store(next);
  }
#endif
  for (; in_end - in >= 2 && next != end; in += 2) {
    const unsigned x = in[0] | in[1] << 8;
    *next = x % kNewHopeQ;
    next += x + kExcess < 1 << 16;
  }
  return {next, end};
}

}  // namespace pqkx::PQKX_BACKEND
