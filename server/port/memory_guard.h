#pragma once

#include <atomic>
#include <ctime>
#include <optional>

#include "common/net/reactor.h"
#include "server/node/monitor.h"
#include "server/port/connection_table.h"

namespace pqkx::server {

// Enforces limits.memory_mib. gRPC's quota is no ceiling: it leaves out the 40 bytes that each
// HTTP/2 frame of an unfinished message costs, and frees one stream at a time while it reads on.
//
// Memory grows only while the process works, so the guard goes by its processor time, and never
// wakes an idle daemon. It lives on the reactor's thread, which a flood does not occupy.
class MemoryGuard {
 public:
  // Make and destroy it on that thread. Any thread may change `limit_mib`.
  MemoryGuard(net::Reactor& reactor, const std::atomic<size_t>& limit_mib,
              ConnectionTable& connections, Monitor& monitor);
  ~MemoryGuard();

 private:
  void Check();

  net::Reactor& reactor_;
  const std::atomic<size_t>& limit_mib_;
  ConnectionTable& connections_;
  Monitor& monitor_;
  std::optional<timer_t> work_timer_;
  async::Timer follow_up_;
  LogThrottle log_;
  size_t next_look_at_mib_ = 0;  // Resident. Below it, the last look's verdict stands.
  size_t mib_at_reset_ = 0;
};

}  // namespace pqkx::server
