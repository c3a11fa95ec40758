// SHA-3 and SHAKE (FIPS 202), one message at a time.
#pragma once

#include "hash/keccak.h"

namespace pqkx::PQKX_BACKEND {

struct HashFunction {
  uint8_t rate;    // In bytes.
  uint8_t suffix;  // The domain bits, and the first bit of the padding.
};

inline constexpr HashFunction kShake128{168, 0x1f};
inline constexpr HashFunction kShake256{136, 0x1f};
inline constexpr HashFunction kSha3With256{136, 0x06};
inline constexpr HashFunction kSha3With512{72, 0x06};
inline constexpr uint64_t kLastPaddingBit = uint64_t{1} << 63;

// A few bytes that end a message: a counter, or a domain separator.
template <typename... Byte>
constexpr std::array<uint8_t, sizeof...(Byte)> Tag(Byte... bytes) {
  return {static_cast<uint8_t>(bytes)...};
}

// Absorb any number of times, then Squeeze any number of times.
class Sponge {
 public:
  explicit Sponge(HashFunction function);
  ~Sponge() { WipeStack<kPermutationStack>(); }

  void Absorb(ByteView bytes);
  void Squeeze(std::span<uint8_t> out);

 private:
  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(state_.data()); }

  State state_;
  HashFunction function_;
  size_t position_ = 0;
  bool squeezing_ = false;
};

// The hash of the parts, joined.
template <typename... Parts>
void HashInto(std::span<uint8_t> out, HashFunction function, const Parts&... parts) {
  Sponge sponge(function);
  (sponge.Absorb(parts), ...);
  sponge.Squeeze(out);
}

template <size_t kSize, typename... Parts>
Buffer<kSize> Hash(HashFunction function, const Parts&... parts) {
  Buffer<kSize> out;
  HashInto(out, function, parts...);
  return out;
}

PQKX_INLINE uint64_t LoadWord(const uint8_t* from) {
  uint64_t word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

// The word that ends a message of whole words: a tag of under 8 bytes, then the suffix.
PQKX_INLINE uint64_t LastWord(HashFunction function, ByteView tag) {
  uint64_t word = function.suffix;
  for (size_t i = tag.size(); i-- > 0;) word = (word << 8) | tag[i];
  return word;
}

}  // namespace pqkx::PQKX_BACKEND
