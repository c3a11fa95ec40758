#include "common/rpc/library.h"

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>

// Debian's library exports it, though no header declares it, so it is weak.
[[gnu::weak]] void grpc_kick_poller();

namespace pqkx::rpc {

void PrepareGrpcLibrary() {
  [[maybe_unused]] static const bool prepared = [] {
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
    return true;
  }();
}

void WakeGrpcTimers() {
  if (grpc_kick_poller != nullptr) grpc_kick_poller();
}

}  // namespace pqkx::rpc
