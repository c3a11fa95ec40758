// The tagged hashes of the three paper schemes (docs/paper-schemes.md, section 2).
#pragma once

#include "hash/four_sponges.h"

namespace pqkx::PQKX_BACKEND {

enum class Label : uint8_t { kKey, kPublic, kNoise, kDerive, kPkHash, kReject };

// kId is the parameter set's, and starts every tag.
template <uint8_t kId>
struct PaperHashing {
  static constexpr size_t kSponges = FourSponges::kSponges;

  template <size_t kSize, typename... Parts>
  static Buffer<kSize> Hash(Label label, const Parts&... x) {
    return PQKX_BACKEND::Hash<kSize>(kShake256, x..., Tag(kId, label, kSponges));
  }

  // Wide(label, x), read piece by piece.
  struct Stream : FourSponges {
    template <typename... Parts>
    explicit Stream(Label label, const Parts&... x)
        : FourSponges(label == Label::kPublic ? kShake128 : kShake256) {
      (AbsorbInEach(x), ...);
      Finish(Tag(kId, label));
    }

    template <size_t kSize>
    Buffer<kSize> Next() {
      static_assert(kSize % kRowBytes == 0);
      Buffer<kSize> bytes;
      SqueezeInterleaved(bytes);
      return bytes;
    }
  };

  template <size_t kSize, size_t kInput>
  static Buffer<kSize> Tree(Label label, ByteView key, In<kInput> x) {
    static_assert(kInput % FourSponges::kRowBytes == 0);
    constexpr size_t kLeafWords = 32 / kWordBytes;
    FourSponges sponges(kShake256);
    sponges.AbsorbInEach(key);
    sponges.AbsorbInterleaved(x);
    sponges.Finish(Tag(kId, label));
    Buffer<kSponges * 32> rows;
    sponges.SqueezeInterleaved(rows);
    Buffer<kSponges * 32> leaves;
    for (size_t word = 0; word < kSponges * kLeafWords; ++word) {
      const size_t from = word % kLeafWords * kSponges + word / kLeafWords;
      std::memcpy(&leaves[word * kWordBytes], &rows[from * kWordBytes], kWordBytes);
    }
    return Hash<kSize>(label, leaves);
  }
};

}  // namespace pqkx::PQKX_BACKEND
