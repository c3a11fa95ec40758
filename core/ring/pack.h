// Arrays of values to and from bytes: bit b of value i is bit w * i + b of the string.
#pragma once

#include <functional>

#include "ring/fields.h"
#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND {

template <int kWidth, typename Values>
struct Packing {
  static_assert(Values::kSize % kGroupFields == 0);
  static constexpr size_t kBytes = Values::kSize * kWidth / 8;
  static constexpr size_t kGroupBytes = kGroupFields * kWidth / 8;
  static constexpr size_t kGroups = Values::kSize / kGroupFields;

  // The last groups are too near the end to be handled in place, and go through a buffer.
  static constexpr size_t kLastGroups = std::min(kGroups, (kSlack + kGroupBytes - 1) / kGroupBytes);
  static constexpr size_t kDirectGroups = kGroups - kLastGroups;
  static constexpr size_t kLastBytes = kLastGroups * kGroupBytes;
};

template <int kWidth, typename Values>
inline constexpr size_t kPackedBytes = Packing<kWidth, Values>::kBytes;

// Writes the low kWidth bits of each value.
template <int kWidth, typename Values>
[[gnu::flatten]] void Pack(const Values& values, Out<kPackedBytes<kWidth, Values>> out) {
  using P = Packing<kWidth, Values>;
  if constexpr (Values::Vector::kLanes == 1) {
    for (size_t g = 0; g < P::kGroups; ++g) {
      StoreFields<kWidth>(&values[g * kGroupFields], &out[g * P::kGroupBytes]);
    }
  } else {
    const auto store = [&](size_t first, size_t count, uint8_t* to) {
      Interleaved(
          count, [&](size_t g) { return JoinFields<kWidth>(&values[(first + g) * kGroupFields]); },
          [&](size_t g, auto joined) {
            if constexpr (kWidth == 16) {
              joined.Store(to + g * P::kGroupBytes);
            } else {
              StoreBlocks(joined, to + g * P::kGroupBytes, kWidth);
            }
          });
    };
    store(0, P::kDirectGroups, out.data());
    Buffer<P::kLastBytes + kSlack> last;
    store(P::kDirectGroups, P::kLastGroups, last.data());
    CopyBytes(out.data() + P::kBytes - P::kLastBytes, last.data(), P::kLastBytes);
  }
}

template <int kWidth, typename Values>
Buffer<kPackedBytes<kWidth, Values>> Packed(const Values& values) {
  Buffer<kPackedBytes<kWidth, Values>> out;
  Pack<kWidth, Values>(values, out);
  return out;
}

// Each value is `f` of its field. The caller checks the range, if fields can reach q.
template <int kWidth, typename Values, typename F = std::identity>
[[gnu::flatten]] Values Unpack(In<kPackedBytes<kWidth, Values>> in, F f = {}) {
  using P = Packing<kWidth, Values>;
  constexpr size_t kLanes = Values::Vector::kLanes;
  constexpr size_t kVectors = kGroupFields / kLanes;
  using Lane = typename Values::Lane;
  Values values;
  const auto load = [&](size_t first, size_t count, const uint8_t* from) {
    Interleaved(
        count,
        [&](size_t g) {
          std::array<typename Values::Vector, kVectors> group;
          Unroll<kVectors>([&]<size_t kI>() {
            group[kI] = f(LoadFields<kWidth, Lane, kI * kLanes>(from + g * P::kGroupBytes));
          });
          return group;
        },
        [&](size_t g, const auto& group) {
          Unroll<kVectors>([&]<size_t kI>() {
            values.Store((first + g) * kGroupFields + kI * kLanes, group[kI]);
          });
        });
  };
  Buffer<P::kLastBytes + kSlack> last;
  CopyBytes(last.data(), in.data() + P::kBytes - P::kLastBytes, P::kLastBytes);
  std::memset(last.data() + P::kLastBytes, 0, kSlack);
  load(0, P::kDirectGroups, in.data());
  load(P::kDirectGroups, P::kLastGroups, last.data());
  return values;
}

}  // namespace pqkx::PQKX_BACKEND
