// Independent hashes, of any functions and lengths, run several at a time. When one ends the next
// takes its place, so add the longest first.
#pragma once

#include "hash/sponge.h"

namespace pqkx::PQKX_BACKEND {

class HashBatch {
 public:
  // Asks for `out` = function(key || message || tag). All but the tag, which is copied, are whole
  // 8-byte words and must stay in place until Run returns.
  void Add(std::span<uint8_t> out, HashFunction function, ByteView key, ByteView message,
           ByteView tag = {}) {
    if (count_ == jobs_.size()) Run();
    jobs_[count_++] = {out.data(),
                       key.data(),
                       message.data(),
                       out.size() / kWordBytes,
                       key.size() / kWordBytes,
                       message.size() / kWordBytes,
                       function.rate / kWordBytes,
                       LastWord(function, tag)};
  }

  // Computes every hash that was added, and empties the batch.
  void Run();

 private:
  // Pointers advance and counts fall as the job runs.
  struct Job {
    uint8_t* out;
    const uint8_t* key;
    const uint8_t* message;
    size_t out_words;
    size_t key_words;
    size_t message_words;
    size_t rate_words;
    uint64_t last_word;  // Zero once it is absorbed.

    // Each handles one block of the state whose words are `column[0]`, `column[kWays]` and so on.
    void Absorb(uint64_t* column);
    void Squeeze(const uint64_t* column);
  };

  std::array<Job, 32> jobs_;
  size_t count_ = 0;
};

}  // namespace pqkx::PQKX_BACKEND
