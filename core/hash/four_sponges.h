// Four sponges in step. A stream is interleaved: its word 4w + j is word w of sponge j, which is
// how the states lie in memory. Input and output are whole words.
#pragma once

#include "hash/sponge.h"

namespace pqkx::PQKX_BACKEND {

class FourSponges {
 public:
  // One word of each sponge.
  static constexpr size_t kRowBytes = kWays * kWordBytes;

  explicit FourSponges(HashFunction function);
  ~FourSponges() { WipeStack<kPermutationStack>(); }

  void AbsorbInEach(ByteView words);
  void AbsorbInterleaved(ByteView rows);

  // Ends the message of sponge j with `tag`, of under 7 bytes, and then the byte j.
  void Finish(ByteView tag);

  void SqueezeInterleaved(std::span<uint8_t> rows);

 private:
  void AbsorbRow(const void* row);

  FourStates states_;
  HashFunction function_;
  size_t row_ = 0;
};

}  // namespace pqkx::PQKX_BACKEND
