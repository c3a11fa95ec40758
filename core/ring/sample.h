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

// Some lanes, at the front of the first block and of the second, if there is one.
template <typename T>
struct KeptInBlocks {
  Vec<T> lanes;
  size_t in_first, in_all;

  // Writes them, and then garbage, up to a whole vector. Returns the end of those kept.
  PQKX_INLINE T* Store(T* out) const {
    StoreBlocks(lanes, out, in_first * sizeof(T));
    return out + in_all;
  }
};

// The lanes of `v` that are negative in `keep`.
template <typename T>
PQKX_INLINE KeptInBlocks<T> KeptVartime(Vec<T> v, Vec<T> keep) {
  static constexpr Gatherings<T> kTable;
  static_assert(sizeof v <= 2 * kBlockBytes, "a wider back end has its own");
  const uint32_t signs = SignBits(keep);
  const ptrdiff_t low = sizeof v == kBlockBytes ? signs : signs % (1 << kTable.kLanes);
  const ptrdiff_t high = sizeof v == kBlockBytes ? 0 : signs >> kTable.kLanes;
  const auto* shuffles = reinterpret_cast<const uint8_t*>(kTable.shuffles);
  const auto shuffle =
      LoadBlocks<T>(shuffles + low * kBlockBytes, (high - low) * ptrdiff_t{kBlockBytes});
  return {ShuffleBytes(v, shuffle), kTable.counts[low],
          size_t{kTable.counts[low]} + kTable.counts[high]};
}

// Rejection sampling, for public data only. Reads fields of kWidth bits, keeps as many low bits as
// q has, and skips values that are q or more, until `bytes` or `out` runs out.
// Returns what is left of `out`.
template <int kWidth, int32_t kQ, typename T>
[[gnu::noinline, gnu::flatten]] std::span<T> SampleUniformVartime(ByteView bytes,
                                                                  std::span<T> out) {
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
    // Takes `count` vectors of candidates at a time, while `to` is below `limit`.
    const auto sample = [&](ptrdiff_t count, T* to, const T* limit) {
      for (; in_end - in >= (count - 1) * kStep + kReach && to < limit; in += count * kStep) {
        Interleaved(
            count,
            [&](size_t i) __attribute__((always_inline)) {
              const V candidates = LoadFields<kWidth, T>(in + i * kStep) & kMask;
              return KeptVartime(candidates, candidates - kQ);
            },
            [&](size_t /*i*/, const auto& kept) { to = kept.Store(to); });
      }
      return to;
    };
    constexpr size_t kAtOnce = kInFlight * V::kLanes;
    if (out.size() > kAtOnce) next = sample(kInFlight, next, end - kAtOnce);
    // Whole vectors are stored, so the last values go through a buffer.
    T last[kAtOnce + V::kLanes];
    const size_t wanted = std::min<size_t>(end - next, kAtOnce);
    const T* const last_end = sample(1, last, last + wanted);
    const size_t found = std::min<size_t>(last_end - last, wanted);
    CopyBytes(next, last, found * sizeof(T));
    next += found;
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
