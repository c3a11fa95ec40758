// The AVX-512 back end. portable.h and vec.h say what each primitive means. It has those that
// Keccak and ML-KEM need, since the other schemes come from the AVX2 back end.
#pragma once

// GCC 12 takes the placeholder operands in this header for uninitialised variables (bug 105593).
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "simd/vec.h"

namespace pqkx::avx512 {

inline constexpr size_t kKeccakLanes = 8;

template <typename T>
PQKX_INLINE __m512i Zmm(Vec<T> v) {
  return (__m512i)v.raw;
}

template <typename T>
PQKX_INLINE Vec<T> Opaque(Vec<T> v) {
  auto raw = v.raw;
  asm("" : "+v"(raw));
  return Vec<T>::Wrap(raw);
}

template <typename T>
PQKX_INLINE Vec<T> SignMask(Vec<T> v) {
  return v >> (kBitsOf<T> - 1);
}

PQKX_INLINE I16 MulHigh(I16 a, I16 b) { return I16::Wrap(_mm512_mulhi_epi16(Zmm(a), Zmm(b))); }
PQKX_INLINE I16 MulRound(I16 a, I16 b) { return I16::Wrap(_mm512_mulhrs_epi16(Zmm(a), Zmm(b))); }
PQKX_INLINE I32 DotPairs(I32 a, I32 b) { return I32::Wrap(_mm512_madd_epi16(Zmm(a), Zmm(b))); }

struct Wide {
  __m512i even, odd;

  static Wide Mul(I32 a, I32 b) {
    return {_mm512_mul_epi32(Zmm(a), Zmm(b)), _mm512_mul_epi32(Zmm(a) >> 32, Zmm(b) >> 32)};
  }
  Wide MulAdd(I32 a, I32 b) const {
    const Wide product = Mul(a, b);
    return {even + product.even, odd + product.odd};
  }
  I32 Low() const { return I32::Wrap(_mm512_mask_blend_epi32(0xaaaa, even, odd << 32)); }
  I32 High() const { return I32::Wrap(_mm512_mask_blend_epi32(0xaaaa, even >> 32, odd)); }
};

template <typename T>
PQKX_INLINE Vec<T> LoadBlocks(const void* at, ptrdiff_t stride) {
  const auto block = [=](int i) {
    const char* from = static_cast<const char*>(at) + i * stride;
    return _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
  };
  __m512i v = _mm512_broadcast_i32x4(block(0));
  if (__builtin_constant_p(stride) && stride == 0) return Vec<T>::Wrap(v);
  Unroll<3>([&]<size_t kI>() { v = _mm512_inserti32x4(v, block(kI + 1), kI + 1); });
  return Vec<T>::Wrap(v);
}

template <typename T>
PQKX_INLINE void StoreBlocks(Vec<T> v, void* at, ptrdiff_t stride) {
  Unroll<4>([&]<size_t kI>() {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(static_cast<char*>(at) + kI * stride),
                     _mm512_extracti32x4_epi32(Zmm(v), kI));
  });
}

template <typename T>
PQKX_INLINE Vec<T> ShuffleBytes(Vec<T> v, Vec<T> indices) {
  return Vec<T>::Wrap(_mm512_shuffle_epi8(Zmm(v), Zmm(indices)));
}

// These two take the place of those in ring/sample.h.
struct KeptInVector {
  I16 lanes;
  int count;

  PQKX_INLINE int16_t* Store(int16_t* out) const {
    lanes.Store(out);
    return out + count;
  }
};

PQKX_INLINE KeptInVector KeptVartime(I16 v, I16 keep) {
  const __mmask32 kept = _mm512_movepi16_mask(Zmm(keep));
  return {I16::Wrap(_mm512_maskz_compress_epi16(kept, Zmm(v))), std::popcount(kept)};
}

template <int kBits, typename T>
  requires(kBits <= 8)
PQKX_INLINE Vec<T> PopCount(Vec<T> v) {
  return Vec<T>::Wrap(_mm512_popcnt_epi8(Zmm(v)));
}

// Numbers the groups of `a` and then `b` from zero, and puts group kSource(i, groups in one vector)
// in the place of group i.
template <size_t kGroup, auto kSource, typename T>
PQKX_INLINE void Regroup(Vec<T>& a, Vec<T>& b) {
  constexpr size_t kBytes = kGroup * sizeof(T);
  using Unit =
      std::conditional_t<kBytes >= 8, int64_t, std::conditional_t<kBytes == 4, int32_t, T>>;
  constexpr size_t kUnits = kBytes / sizeof(Unit);
  const auto x = As<Unit>(a).raw;
  const auto y = As<Unit>(b).raw;
  [&]<size_t... kI>(std::index_sequence<kI...>) {
    constexpr auto kFrom = [](size_t i) {
      return kSource(i / kUnits, kVectorBytes / kBytes) * kUnits + i % kUnits;
    };
    a = Vec<T>::Wrap(__builtin_shufflevector(x, y, kFrom(kI)...));
    b = Vec<T>::Wrap(__builtin_shufflevector(x, y, kFrom(sizeof...(kI) + kI)...));
  }(std::make_index_sequence<Vec<Unit>::kLanes>());
}

constexpr size_t Transposed(size_t i, size_t n) { return i % 2 * n + i % n / 2 * 2 + i / n; }
constexpr size_t Zipped(size_t i, size_t n) { return i % 2 * n + i / 2; }
constexpr size_t Unzipped(size_t i, size_t n) { return i % n * 2 + i / n; }

template <size_t kGroup, typename T>
PQKX_INLINE void Transpose(Vec<T>& a, Vec<T>& b) {
  Regroup<kGroup, Transposed>(a, b);
}

template <size_t kGroup, typename T>
PQKX_INLINE void Zip(Vec<T>& a, Vec<T>& b) {
  Regroup<kGroup, Zipped>(a, b);
}

template <size_t kGroup, typename T>
PQKX_INLINE void Unzip(Vec<T>& a, Vec<T>& b) {
  Regroup<kGroup, Unzipped>(a, b);
}

template <int kBits>
PQKX_INLINE U64 RotateLeft(U64 v) {
  return kBits == 0 ? v : U64::Wrap(_mm512_rol_epi64(Zmm(v), kBits));
}

// One state is quicker in 25 of the 32 vector registers than in the 16 general ones.
struct KeccakWord {
  KeccakWord() = default;
  KeccakWord(uint64_t word) : raw(_mm_set1_epi64x(word)) {}
  KeccakWord(__m128i word) : raw(word) {}

  static KeccakWord Load(const uint64_t* from) { return _mm_loadu_si64(from); }
  void Store(uint64_t* to) const { _mm_storeu_si64(to, raw); }

  friend KeccakWord operator^(KeccakWord a, KeccakWord b) { return a.raw ^ b.raw; }
  friend KeccakWord operator&(KeccakWord a, KeccakWord b) { return a.raw & b.raw; }
  friend KeccakWord operator~(KeccakWord a) { return ~a.raw; }

  __m128i raw;
};

template <int kBits>
PQKX_INLINE KeccakWord RotateLeft(KeccakWord word) {
  return kBits == 0 ? word : _mm_rol_epi64(word.raw, kBits);
}

}  // namespace pqkx::avx512
