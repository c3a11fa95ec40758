#pragma once

#include <atomic>
#include <optional>

#include "pqkx/config/settings.h"
#include "server/system/memory_guard.h"
#include "server/system/metrics.h"

namespace pqkx::server {

// Holds the TCP port's connections to their limits: of number, of age and of memory. It works on
// the reactor's thread.
class PortGuard {
 public:
  PortGuard(net::Reactor& reactor, Metrics& metrics)
      : reactor_(reactor), metrics_(metrics), age_timer_(reactor) {}

  // These three are for any thread.
  void SetLimits(const config::Limits& limits);
  ConnectionTable& connections() { return connections_; }
  std::optional<std::string> Problem(async::Time now) const;

  // False if there is no room for `fd`.
  bool Admit(int fd, const CallerAddress& caller);

  // Guards memory for as long as the result lives.
  MemoryGuard GuardMemory() { return {reactor_, memory_mib_, connections_, metrics_}; }

 private:
  void ResetAged();

  net::Reactor& reactor_;
  Metrics& metrics_;
  ConnectionTable connections_;
  async::Timer age_timer_;
  LogThrottle log_;
  std::atomic<size_t> capacity_ = 0;
  std::atomic<bool> short_of_descriptors_ = false;
  std::atomic<size_t> memory_mib_ = 0;
  std::atomic<async::Duration> longest_age_{};
};

}  // namespace pqkx::server
