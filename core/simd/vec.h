// A vector of integer lanes, and the operations that every back end gets from the compiler.
//
// Everything in simd/, hash/, ring/ and the lattice schemes is compiled once for each back end,
// inside the namespace PQKX_BACKEND. Arithmetic wraps (-fwrapv). There is no comparison operator:
// masks come from sign bits, which gives a compiler nothing to turn into a branch.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#define PQKX_INLINE [[gnu::always_inline]] inline

namespace pqkx::PQKX_BACKEND {

static_assert(std::endian::native == std::endian::little, "lanes are loaded straight from bytes");

// Zero on the portable back end, whose vectors have one lane.
inline constexpr size_t kVectorBytes = PQKX_VECTOR_BYTES;

template <typename T>
inline constexpr int kBitsOf = 8 * sizeof(T);

template <typename T>
struct Vec {
#if PQKX_VECTOR_BYTES
  using Raw [[gnu::vector_size(kVectorBytes)]] = T;
#else
  using Raw = T;
#endif
  static constexpr size_t kLanes = kVectorBytes == 0 ? 1 : kVectorBytes / sizeof(T);

  Vec() = default;
  Vec(T each) : raw(Raw{} + each) {}

  // From a register type of the back end, or a promoted scalar.
  static Vec Wrap(auto native) {
    Vec v;
    v.raw = (Raw)native;
    return v;
  }
  static Vec Load(const void* from) {
    Vec v;
    std::memcpy(&v.raw, from, sizeof(Raw));
    return v;
  }
  void Store(void* to) const { std::memcpy(to, &raw, sizeof(Raw)); }

  friend Vec operator+(Vec a, Vec b) { return Wrap(a.raw + b.raw); }
  friend Vec operator-(Vec a, Vec b) { return Wrap(a.raw - b.raw); }
  friend Vec operator*(Vec a, Vec b) { return Wrap(a.raw * b.raw); }
  friend Vec operator&(Vec a, Vec b) { return Wrap(a.raw & b.raw); }
  friend Vec operator|(Vec a, Vec b) { return Wrap(a.raw | b.raw); }
  friend Vec operator^(Vec a, Vec b) { return Wrap(a.raw ^ b.raw); }
  friend Vec operator~(Vec a) { return Wrap(~a.raw); }
  friend Vec operator<<(Vec a, int bits) { return Wrap(a.raw << bits); }
  friend Vec operator>>(Vec a, int bits) { return Wrap(a.raw >> bits); }

  Raw raw;
};

using I16 = Vec<int16_t>;
using I32 = Vec<int32_t>;
using U64 = Vec<uint64_t>;

// The same bits as other lanes. With one lane, only the signedness may change.
template <typename To, typename From>
  requires(sizeof(Vec<To>) == sizeof(Vec<From>))
PQKX_INLINE Vec<To> As(Vec<From> v) {
  return Vec<To>::Wrap(v.raw);
}

template <typename T>
PQKX_INLINE Vec<T> ShiftInZeros(Vec<T> v, int bits) {
  return As<T>(As<std::make_unsigned_t<T>>(v) >> bits);
}

// The OR of all lanes.
template <typename T>
PQKX_INLINE T AnyBits(Vec<T> v) {
  T lanes[Vec<T>::kLanes];
  v.Store(lanes);
  T any = 0;
  for (const T lane : lanes) any |= lane;
  return any;
}

// Calls `body.operator()<i>()` for i = 0 to kCount - 1.
template <size_t kCount>
PQKX_INLINE constexpr void Unroll(auto body) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    (body.template operator()<kIndex>(), ...);
  }(std::make_index_sequence<kCount>());
}

// DotPairs(a[0], b[0]) + DotPairs(a[1], b[1]) + ..., unless the back end has a better way.
template <typename V, size_t kCount>
PQKX_INLINE V SumOfDotPairs(const V (&a)[kCount], const V (&b)[kCount]) {
  V sum = 0;
  Unroll<kCount>([&]<size_t kI>() { sum = sum + DotPairs(a[kI], b[kI]); });
  return sum;
}

// Only back ends with real vectors define these. A block is 16 bytes of a vector.

// Block i comes from, or goes to, `at + i * stride` bytes. Blocks are stored in rising order.
template <typename T>
Vec<T> LoadBlocks(const void* at, ptrdiff_t stride);
template <typename T>
void StoreBlocks(Vec<T> v, void* at, ptrdiff_t stride);

// Byte i becomes byte `indices[i]` of the same block, or zero for kZeroByte.
template <typename T>
Vec<T> ShuffleBytes(Vec<T> v, Vec<T> indices);
inline constexpr uint8_t kZeroByte = 0x80;
inline constexpr size_t kBlockBytes = 16;

// Bit i is the sign of lane i.
template <typename T>
uint32_t SignBits(Vec<T> v);

// The lanes of `low`, then those of `high`. Each is in 0..65535.
template <typename T>
I16 Narrow(Vec<T> low, Vec<T> high);

// On groups of kGroup lanes, with a = a0 a1 a2 a3 and b = b0 b1 b2 b3:
//   Transpose gives a0 b0 a2 b2 and a1 b1 a3 b3
//   Zip       gives a0 b0 a1 b1 and a2 b2 a3 b3, and Unzip undoes it
template <size_t kGroup, typename T>
void Transpose(Vec<T>& a, Vec<T>& b);
template <size_t kGroup, typename T>
void Zip(Vec<T>& a, Vec<T>& b);
template <size_t kGroup, typename T>
void Unzip(Vec<T>& a, Vec<T>& b);

}  // namespace pqkx::PQKX_BACKEND
