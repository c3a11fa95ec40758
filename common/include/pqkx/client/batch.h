#pragma once

#include <cstddef>

#include "pqkx/result.h"

namespace pqkx::client {

// The most keys that one call can create or claim.
inline constexpr size_t kLargestBatch = 128;

inline Status CheckBatchSize(size_t count) {
  if (count >= 1 && count <= kLargestBatch) return {};
  return Error(Reason::kInvalidArgument, "a batch has 1 to ", kLargestBatch, " keys, not ", count);
}

}  // namespace pqkx::client
