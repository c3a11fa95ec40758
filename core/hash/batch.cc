#include "hash/batch.h"

#include <algorithm>

namespace pqkx::PQKX_BACKEND {

PQKX_INLINE void HashBatch::Job::Absorb(uint64_t* column) {
  size_t filled = 0;
  const auto take = [&](const uint8_t*& from, size_t& left) {
    const size_t words = std::min(left, rate_words - filled);
    const uint8_t* const source = from;
    uint64_t* const to = column + kWays * filled;
#pragma GCC unroll 4
    for (size_t w = 0; w < words; ++w) to[kWays * w] ^= LoadWord(source + w * kWordBytes);
    from += words * kWordBytes;
    left -= words;
    filled += words;
  };
  take(key, key_words);
  take(message, message_words);
  if (filled == rate_words) return;
  column[kWays * filled] ^= std::exchange(last_word, 0);
  column[kWays * (rate_words - 1)] ^= kLastPaddingBit;
}

PQKX_INLINE void HashBatch::Job::Squeeze(const uint64_t* column) {
  const size_t words = std::min(out_words, rate_words);
  uint8_t* const to = out;
#pragma GCC unroll 4
  for (size_t w = 0; w < words; ++w) {
    std::memcpy(to + w * kWordBytes, &column[kWays * w], kWordBytes);
  }
  out += words * kWordBytes;
  out_words -= words;
}

void HashBatch::Run() {
  States states;
  Job* running[kWays] = {};
  size_t started = 0;
  for (;;) {
    unsigned busy = 0;
    for (size_t way = 0; way < kWays; ++way) {
      Job*& job = running[way];
      if (job == nullptr) {
        if (started == count_) continue;
        job = &jobs_[started++];
#pragma GCC unroll 25
        for (size_t w = 0; w < kStateWords; ++w) states[kWays * w + way] = 0;
      }
      if (job->last_word != 0) job->Absorb(&states[way]);
      busy |= 1 << way;
    }
    if (busy == 0) break;
    Permute(states, busy);
    for (size_t way = 0; way < kWays; ++way) {
      Job*& job = running[way];
      if (job == nullptr || job->last_word != 0) continue;
      job->Squeeze(&states[way]);
      if (job->out_words == 0) job = nullptr;
    }
  }
  count_ = 0;
  WipeStack<kPermutationStack>();
}

}  // namespace pqkx::PQKX_BACKEND
