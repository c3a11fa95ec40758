#include "server/limits/memory_guard.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "server/system/process.h"

namespace pqkx::server {
namespace {

// While gRPC frees what the reset connections held, only further growth is blamed on others.
constexpr auto kTimeToFree = std::chrono::seconds(1);
constexpr size_t kFurtherGrowthMib = 8;

}  // namespace

void MemoryGuard::Check() {
  // Both must be over: freed memory may stay resident, and reserved memory may never be.
  if (ResidentMib() <= limit_mib_) return;
  const size_t allocated = AllocatedMib();
  if (allocated <= limit_mib_) {
    if (std::exchange(mib_at_reset_, 0) != 0) malloc_trim(0);
    return;
  }
  if (Clock::now() < freed_by_ && allocated < mib_at_reset_ + kFurtherGrowthMib) return;
  mib_at_reset_ = allocated;
  freed_by_ = Clock::now() + kTimeToFree;

  for (const Source& source : connections_.ResetHeaviestSources()) {
    metrics_.CountRefusal(Reason::kResourceExhausted);
    if (!log_.Allow()) continue;
    spdlog::warn("{}: closed its connections: {} MiB are in use, and limits.memory_mib is {}",
                 source, allocated, limit_mib_);
  }
}

}  // namespace pqkx::server
