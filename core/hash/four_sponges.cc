#include "hash/four_sponges.h"

#include <algorithm>

namespace pqkx::PQKX_BACKEND {

FourSponges::FourSponges(HashFunction function) : function_(function) { states_.fill(0); }

PQKX_INLINE void FourSponges::NextBlock() {
  Permute(states_, (1 << kSponges) - 1);
  row_ = 0;
}

PQKX_INLINE void FourSponges::AbsorbRow(const void* row) {
  for (size_t j = 0; j < kSponges; j += U64::kLanes) {
    U64 words = 0;
    std::memcpy(&words.raw, static_cast<const uint8_t*>(row) + j * kWordBytes,
                std::min(sizeof words, kRowBytes));
    states_.Store(kWays * row_ + j, states_.Load(kWays * row_ + j) ^ words);
  }
  if (++row_ * kWordBytes == function_.rate) NextBlock();
}

void FourSponges::AbsorbInEach(ByteView words) {
  Lanes<uint64_t, kSponges> row;
  for (size_t i = 0; i < words.size(); i += kWordBytes) {
    row.fill(LoadWord(&words[i]));
    AbsorbRow(row.data());
  }
}

void FourSponges::AbsorbInterleaved(ByteView rows) {
  for (size_t i = 0; i < rows.size(); i += kRowBytes) AbsorbRow(&rows[i]);
}

void FourSponges::Finish(ByteView tag) {
  const size_t rows = function_.rate / kWordBytes;
  for (size_t j = 0; j < kSponges; ++j) {
    const uint64_t ending = LastWord(function_, Tag(j)) << (8 * tag.size());
    states_[kWays * row_ + j] ^= ending | LastWord({}, tag);
    states_[kWays * (rows - 1) + j] ^= kLastPaddingBit;
  }
  row_ = rows;
}

void FourSponges::SqueezeInterleaved(std::span<uint8_t> rows) {
  const size_t block_rows = function_.rate / kWordBytes;
  while (!rows.empty()) {
    if (row_ == block_rows) NextBlock();
    const size_t adjacent = kWays == kSponges ? block_rows - row_ : 1;
    const size_t size = std::min(adjacent * kRowBytes, rows.size());
    CopyBytes(rows.data(), &states_[kWays * row_], size);
    row_ += size / kRowBytes;
    rows = rows.subspan(size);
  }
}

}  // namespace pqkx::PQKX_BACKEND
