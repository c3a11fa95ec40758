// Four sponges in step. A stream is interleaved: its word 4w + j is word w of sponge j.
// Input and output are whole words.
#pragma once

#include "hash/sponge.h"

namespace pqkx::PQKX_BACKEND {

class FourSponges {
 public:
  // Part of the paper schemes' wire format, whatever the width of a vector.
  static constexpr size_t kSponges = 4;
  static_assert(kSponges <= kWays);

  // One word of each sponge.
  static constexpr size_t kRowBytes = kSponges * kWordBytes;

  explicit FourSponges(HashFunction function);
  ~FourSponges() { WipeStack<kPermutationStack>(); }

  void AbsorbInEach(ByteView words);
  void AbsorbInterleaved(ByteView rows);

  // Ends the message of sponge j with `tag`, of under 7 bytes, and then the byte j.
  void Finish(ByteView tag);

  void SqueezeInterleaved(std::span<uint8_t> rows);

 private:
  void AbsorbRow(const void* row);
  void NextBlock();

  States states_;
  HashFunction function_;
  size_t row_ = 0;
};

}  // namespace pqkx::PQKX_BACKEND
