// Moves between lanes and strings of w-bit fields, low bit first, one group of fields at a time.
// Both directions may touch kSlack bytes past the group; pack.h keeps that inside a buffer.
#pragma once

#include <algorithm>
#include <array>

#include "simd/simd.h"

namespace pqkx::PQKX_BACKEND {

inline constexpr size_t kSlack = kBlockBytes;

// So many fields are whole bytes, and whole vectors of either width.
inline constexpr size_t kGroupFields = std::max<size_t>(8, I16::kLanes);

// Where the fields from kFirst on lie, and the shuffle that puts each at the top of its lane.
template <int kWidth, typename T, size_t kFirst>
struct FieldLayout {
  static constexpr size_t kLanes = Vec<T>::kLanes;
  static constexpr size_t kBlockLanes = kBlockBytes / sizeof(T);
  static constexpr size_t kStart = kFirst * kWidth / 8;

  // If one block's worth of bytes holds all the fields, every block loads the same ones.
  static constexpr size_t kStride = ((kFirst + kLanes) * kWidth + 7) / 8 - kStart <= kBlockBytes
                                        ? 0
                                        : (kFirst + kBlockLanes) * kWidth / 8 - kStart;

  std::array<uint8_t, sizeof(Vec<T>)> top{};    // The bytes that end with the field's last.
  std::array<uint8_t, sizeof(Vec<T>)> below{};  // One more, if the field is spread wider.
  std::array<T, kLanes> raise{};                // 2^(unused bits in the last byte).
  bool spreads = false;

  consteval FieldLayout() {
    top.fill(kZeroByte);
    below.fill(kZeroByte);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t bit = (kFirst + lane) * kWidth - 8 * (kStart + lane / kBlockLanes * kStride);
      const size_t last = (bit + kWidth - 1) / 8;
      raise[lane] = 1 << (8 * (last + 1) - bit - kWidth);
      for (size_t back = 0; back <= last - bit / 8; ++back) {
        spreads |= back == sizeof(T);
        (back == sizeof(T) ? below[lane * sizeof(T)] : top[(lane + 1) * sizeof(T) - 1 - back]) =
            last - back;
      }
    }
  }
};

// One vector of the group at `group`, from its field kFirst on.
template <int kWidth, typename T, size_t kFirst = 0>
PQKX_INLINE Vec<T> LoadFields(const uint8_t* group) {
  using V = Vec<T>;
  static_assert(kWidth <= kBitsOf<T>);
  if constexpr (kWidth == kBitsOf<T>) {
    return V::Load(group + kFirst * sizeof(T));
  } else if constexpr (V::kLanes == 1) {
    std::conditional_t<(kWidth <= 25), uint32_t, uint64_t> word;
    std::memcpy(&word, group + kFirst * kWidth / 8, sizeof word);
    return V::Wrap((word >> (kFirst * kWidth % 8)) & ((uint32_t{1} << kWidth) - 1));
  } else {
    static constexpr FieldLayout<kWidth, T, kFirst> kLayout;
    const V bytes = LoadBlocks<T>(group + kLayout.kStart, kLayout.kStride);
    const V raise = V::Load(kLayout.raise.data());
    V fields = ShuffleBytes(bytes, V::Load(kLayout.top.data()));
    if constexpr (kWidth % 8 != 0) fields = fields * raise;
    if constexpr (kLayout.spreads) {
      fields = fields | ShiftInZeros(ShuffleBytes(bytes, V::Load(kLayout.below.data())) * raise, 8);
    }
    return ShiftInZeros(fields, kBitsOf<T> - kWidth);
  }
}

// Picks `count` bytes of each block, from byte `from` on, and puts them at byte `to`.
consteval std::array<uint8_t, kBlockBytes> MoveBytes(
    std::initializer_list<std::array<int, 3>> from_to_count) {
  std::array<uint8_t, kBlockBytes> indices{};
  indices.fill(kZeroByte);
  for (const auto& [from, to, count] : from_to_count) {
    for (int i = 0; i < count; ++i) indices[to + i] = from + i;
  }
  return indices;
}

// Joins neighbours into 32 bits, then 64, and closes the gap in the middle of each block.
template <int kWidth, typename T>
PQKX_INLINE auto CloseGaps(Vec<T> fields) {
  const auto twos = As<int32_t>(fields);
  const auto pairs = As<uint64_t>(kWidth < 15 ? DotPairs(twos, 1 | (1 << 16 << kWidth))
                                              : (twos & 0xffff) | ((twos >> 16) << kWidth));
  const auto fours = (pairs & UINT32_MAX) | ((pairs >> 32) << (2 * kWidth));
  constexpr int kHalf = kWidth / 2;
  if constexpr (kWidth % 2 == 0) {
    static constexpr auto kBoth = MoveBytes({{0, 0, kHalf}, {8, kHalf, kHalf}});
    return ShuffleBytes(fours, LoadBlocks<uint64_t>(kBoth.data(), 0));
  } else {  // The second four start in the middle of a byte.
    static constexpr auto kLow = MoveBytes({{0, 0, kHalf + 1}});
    static constexpr auto kHigh = MoveBytes({{8, kHalf, kHalf + 1}});
    return ShuffleBytes(fours, LoadBlocks<uint64_t>(kLow.data(), 0)) |
           ShuffleBytes(fours << 4, LoadBlocks<uint64_t>(kHigh.data(), 0));
  }
}

// The low kWidth bits of a group of values, in the first kWidth bytes of each block.
template <int kWidth, typename T>
PQKX_INLINE auto JoinFields(const T* values) {
  using V = Vec<T>;
  static_assert(kWidth <= 16);
  constexpr uint32_t kMask = (1 << kWidth) - 1;
  const V first = V::Load(values) & static_cast<T>(kMask);
  const auto fields = [&] {
    if constexpr (sizeof(T) == 2) {
      return first;
    } else {
      return Narrow(first, V::Load(values + V::kLanes) & kMask);
    }
  }();
  if constexpr (kWidth == 16) {
    return fields;
  } else {
    return CloseGaps<kWidth>(fields);
  }
}

// Without vectors: writes the low kWidth bits of a group of values, and nothing past them.
template <int kWidth, typename T>
PQKX_INLINE void StoreFields(const T* values, uint8_t* group) {
  static_assert(kWidth <= 16);
  constexpr uint32_t kMask = (1 << kWidth) - 1;
  uint32_t pending = 0;
  Unroll<kGroupFields>([&]<size_t kI>() {
    pending |= (values[kI] & kMask) << (kI * kWidth % 8);
    for (size_t byte = kI * kWidth / 8; byte < (kI + 1) * kWidth / 8; ++byte, pending >>= 8) {
      group[byte] = pending;
    }
  });
}

}  // namespace pqkx::PQKX_BACKEND
