// Fixed-size arrays that wipe themselves, loops over their vectors, and views of bytes.
#pragma once

#include <array>
#include <span>
#include <tuple>

#include "common/declassify.h"
#include "pqkx/secret.h"
#include "simd/simd.h"

namespace pqkx::PQKX_BACKEND {

// For a few kilobytes, plain vector stores take half the time of the C library's memset.
template <size_t kBytes>
PQKX_INLINE void WipeLanes(void* memory) {
  constexpr size_t kStep = 8 * sizeof(U64);
  constexpr size_t kInSteps = kVectorBytes == 0 || kBytes <= kStep ? 0 : kBytes - kBytes % kStep;
  auto* const bytes = static_cast<uint8_t*>(memory);
#pragma GCC unroll 1
  for (uint8_t* next = bytes; next != bytes + kInSteps; next += kStep) {
    Unroll<8>([next]<size_t kI>() { U64(0).Store(next + kI * sizeof(U64)); });
    asm volatile("" : : "r"(next) : "memory");
  }
  Wipe(bytes + kInSteps, kBytes - kInSteps);
}

// Starts uninitialised.
template <typename T, size_t kCount>
struct alignas(kVectorBytes == 0 ? 8 : kVectorBytes) Lanes : std::array<T, kCount> {
  using Lane = T;
  using Vector = Vec<T>;
  static constexpr size_t kSize = kCount;

  Lanes() {}  // Not defaulted, which would let `Lanes{}` spend time on zeroing.
  Lanes(const Lanes&) = default;
  Lanes& operator=(const Lanes&) = default;
  ~Lanes() { WipeLanes<sizeof(T) * kCount>(this->data()); }

  Vector Load(size_t first) const { return Vector::Load(this->data() + first); }
  void Store(size_t first, Vector v) { v.Store(this->data() + first); }
};

// ARM's small cores cannot reorder instructions, so there a loop must interleave several vectors.
inline constexpr size_t kInFlight = kVectorBytes == 16 ? 4 : 1;

// `store(i, compute(i))` for i = 0 to count - 1. Several results are computed before any is stored,
// since a compiler will not move a load above a store that might overlap it.
PQKX_INLINE void Interleaved(size_t count, auto compute, auto store) {
  const size_t whole = kInFlight == 1 ? 0 : count - count % kInFlight;
  if constexpr (kInFlight > 1) {
    for (size_t i = 0; i < whole; i += kInFlight) {
      decltype(compute(i)) results[kInFlight];
      Unroll<kInFlight>([&]<size_t kI>() { results[kI] = compute(i + kI); });
      Unroll<kInFlight>([&]<size_t kI>() { store(i + kI, results[kI]); });
    }
  }
#pragma GCC unroll 2
  for (size_t i = whole; i < count; ++i) store(i, compute(i));
}

// `f` applied to each vector of the inputs. The result has the first one's type, or Output.
template <typename Output = void, typename First, typename... Rest>
[[gnu::flatten]] auto Map(auto f, const First& first, const Rest&... rest) {
  std::conditional_t<std::is_void_v<Output>, First, Output> out;
  constexpr size_t kSize = decltype(out)::kSize;
  static_assert(kSize % First::Vector::kLanes == 0 && First::kSize >= kSize &&
                ((Rest::kSize >= kSize) && ...));
  constexpr size_t kLanes = First::Vector::kLanes;
  Interleaved(
      kSize / kLanes, [&](size_t i) { return f(first.Load(i * kLanes), rest.Load(i * kLanes)...); },
      [&](size_t i, auto v) { out.Store(i * kLanes, v); });
  return out;
}

// -1 if `f` gives a negative lane for any vector of `values`, else 0.
template <typename Values>
[[gnu::flatten]] int AnyNegative(auto f, const Values& values) {
  typename Values::Vector any = 0;
  for (size_t i = 0; i < Values::kSize; i += any.kLanes) any = any | f(values.Load(i));
  return AnyBits(SignMask(any));
}

template <size_t kSize>
using Buffer = Lanes<uint8_t, kSize>;
template <size_t kSize>
using In = std::span<const uint8_t, kSize>;
template <size_t kSize>
using Out = std::span<uint8_t, kSize>;

// Clears what functions that have returned left on the stack, below the caller's frame.
template <size_t kBytes>
[[gnu::noinline]] void WipeStack() {
  const Buffer<kBytes> below;
}

// Cuts bytes into pieces that cover them exactly: `auto [rho, sigma] = Split<32, 32>(bytes)`.
template <size_t kFirst, size_t... kRest, typename Byte, size_t kSize>
PQKX_INLINE auto Split(std::span<Byte, kSize> bytes) {
  static_assert((kFirst + ... + kRest) == kSize);
  const std::tuple head(bytes.template first<kFirst>());
  if constexpr (sizeof...(kRest) == 0) {
    return head;
  } else {
    return std::tuple_cat(head, Split<kRest...>(bytes.template subspan<kFirst>()));
  }
}

template <size_t... kPieces, size_t kSize>
PQKX_INLINE auto Split(const Buffer<kSize>& bytes) {
  return Split<kPieces...>(In<kSize>(bytes));
}
template <size_t... kPieces, size_t kSize>
void Split(const Buffer<kSize>&& bytes) = delete;  // The pieces would dangle.

// For secrets. The size is hidden, since a copy that GCC expands in line can leave one more on the
// stack.
PQKX_INLINE void CopyBytes(void* to, const void* from, size_t size) {
  asm("" : "+r"(size));
  std::memcpy(to, from, size);
}

// Writes the parts, which fill `out` exactly, one after another.
template <size_t kSize, typename... Parts>
PQKX_INLINE void Join(Out<kSize> out, const Parts&... parts) {
  uint8_t* next = out.data();
  ((CopyBytes(next, parts.data(), parts.size()), next += parts.size()), ...);
}

template <size_t kSize>
PQKX_INLINE void Copy(std::type_identity_t<In<kSize>> from, Buffer<kSize>& to) {
  Join(Out<kSize>(to), from);
}

// -1 if `a` and `b`, which are equally long, differ anywhere, else 0. In constant time.
PQKX_INLINE int Differ(ByteView a, ByteView b) {
  I32 any = 0;
  size_t i = 0;
  for (; i + sizeof any <= a.size(); i += sizeof any) {
    any = any | (I32::Load(&a[i]) ^ I32::Load(&b[i]));
  }
  for (; i < a.size(); ++i) any = any | (a[i] ^ b[i]);
  return AnyBits(SignMask(any | (I32(0) - any)));
}

// Writes `if_set` where `mask` is -1 and `if_clear` where it is 0. In constant time.
PQKX_INLINE void Select(int mask, ByteView if_set, ByteView if_clear, std::span<uint8_t> out) {
  asm("" : "+r"(mask));
  const volatile uint8_t* const set = if_set.data();  // Or GCC's -O3 copies it to the stack.
  for (size_t i = 0; i < out.size(); ++i) out[i] = if_clear[i] ^ (mask & (set[i] ^ if_clear[i]));
}

}  // namespace pqkx::PQKX_BACKEND
