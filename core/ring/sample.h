// Random bytes to coefficients.
#pragma once

#include "ring/pack.h"

namespace pqkx::PQKX_BACKEND {

template <int kEta, typename Values>
inline constexpr size_t kCbdBytes = kPackedBytes<2 * kEta, Values>;

// The centred binomial law: the ones among kEta bits, less the ones among the next kEta.
template <int kEta, typename Values>
Values Cbd(In<kCbdBytes<kEta, Values>> bytes) {
  return Unpack<2 * kEta, Values>(bytes, [](auto field) {
    // Counting the second half's zeros in place of its ones adds kEta.
    constexpr auto kSecondHalf = static_cast<typename Values::Lane>(((1U << kEta) - 1) << kEta);
    return PopCount<2 * kEta>(field ^ kSecondHalf) - kEta;
  });
}

// For each choice of lanes in a block, the shuffle that moves them to its front, and their number.
template <typename T>
struct Gatherings {
  static constexpr size_t kLanes = kBlockBytes / sizeof(T);

  alignas(kBlockBytes) uint8_t shuffles[1 << kLanes][kBlockBytes]{};
  uint8_t counts[1 << kLanes]{};

  consteval Gatherings() {
    for (size_t choice = 0; choice < 1 << kLanes; ++choice) {
      size_t kept = 0;
      for (size_t byte = 0; byte < kBlockBytes; ++byte) {
        if (choice >> (byte / sizeof(T)) & 1) shuffles[choice][kept++] = byte;
      }
      counts[choice] = kept / sizeof(T);
    }
  }
};

// Writes the lanes of `v` that are negative in `keep`, and then garbage, up to a whole vector.
// Returns the end of the lanes kept.
template <typename T>
PQKX_INLINE T* StoreKeptVartime(Vec<T> v, Vec<T> keep, T* out) {
  static constexpr Gatherings<T> kTable;
  static_assert(sizeof v <= 2 * kBlockBytes, "a wider back end has its own");
  const uint32_t signs = SignBits(keep);
  const ptrdiff_t low = signs % (1 << kTable.kLanes);
  const ptrdiff_t high = signs >> kTable.kLanes;
  const auto* shuffles = reinterpret_cast<const uint8_t*>(kTable.shuffles);
  StoreBlocks(ShuffleBytes(v, LoadBlocks<T>(shuffles + low * kBlockBytes,
                                            (high - low) * ptrdiff_t{kBlockBytes})),
              out, kTable.counts[low] * sizeof(T));
  return out + kTable.counts[low] + kTable.counts[high];
}

// Rejection sampling, for public data only. Reads fields of kWidth bits, keeps as many low bits as
// q has, and skips values that are q or more, until `bytes` or `out` runs out.
// Returns what is left of `out`.
template <int kWidth, int32_t kQ, typename T>
[[gnu::noinline]] std::span<T> SampleUniformVartime(ByteView bytes, std::span<T> out) {
  using V = Vec<T>;
  constexpr T kMask = std::bit_ceil(uint32_t{kQ}) - 1;
  const uint8_t* in = bytes.data();
  const uint8_t* const in_end = in + bytes.size();
  T* next = out.data();
  T* const end = next + out.size();
  if constexpr (V::kLanes > 1) {
    constexpr ptrdiff_t kStep = V::kLanes * kWidth / 8;
    constexpr ptrdiff_t kReach =
        (kVectorBytes / kBlockBytes - 1) * FieldLayout<kWidth, T, 0>::kStride + kBlockBytes;
    static_assert(V::kLanes * kWidth % 8 == 0);
    for (; in_end - in >= kReach && end - next >= ptrdiff_t{V::kLanes}; in += kStep) {
      const V candidates = LoadFields<kWidth, T>(in) & kMask;
      next = StoreKeptVartime(candidates, candidates - kQ, next);
    }
  }
  static_assert(24 % kWidth == 0, "the rest is read three bytes at a time");
  for (; in_end - in >= 3 && next != end; in += 3) {
    const uint32_t fields = in[0] | in[1] << 8 | in[2] << 16;
    for (int shift = 0; shift < 24 && next != end; shift += kWidth) {
      *next = (fields >> shift) & kMask;
      next += *next < kQ;
    }
  }
  return {next, end};
}

}  // namespace pqkx::PQKX_BACKEND
