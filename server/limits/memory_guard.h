#pragma once

#include "server/clock.h"
#include "server/limits/connection_table.h"
#include "server/metrics.h"
#include "server/system/log_throttle.h"

namespace pqkx::server {

// Enforces limits.memory_mib. gRPC's quota is no ceiling: it leaves out the 40 bytes that each
// HTTP/2 frame of an unfinished message costs, and frees one stream at a time while it reads on.
class MemoryGuard {
 public:
  // A caller on loopback adds about 10 MiB in this time.
  static constexpr std::chrono::milliseconds kInterval{50};

  MemoryGuard(int limit_mib, ConnectionTable& connections, Metrics& metrics)
      : limit_mib_(limit_mib), connections_(connections), metrics_(metrics) {}

  // On the thread that uses `connections`.
  void Check();

 private:
  size_t limit_mib_;
  ConnectionTable& connections_;
  Metrics& metrics_;
  LogThrottle log_;
  size_t mib_at_reset_ = 0;
  Time freed_by_;
};

}  // namespace pqkx::server
