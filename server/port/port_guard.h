#pragma once

#include <atomic>
#include <optional>

#include "pqkx/config/settings.h"
#include "server/port/memory_guard.h"
#include "server/port/proxy_lobby.h"
#include "server/system/metrics.h"

namespace pqkx::server {

// Holds the TCP port's connections to their limits: of number, of age and of memory. It works on
// the reactor's thread.
class PortGuard {
 public:
  PortGuard(net::Reactor& reactor, Metrics& metrics);

  // Before the first connection. One from these addresses must start with a PROXY header, and
  // counts as the caller's whom that names. Anybody else's header may name only its own address.
  void Trust(config::AddressRanges proxies) { proxies_ = std::move(proxies); }

  // These four are for any thread.
  std::vector<std::string> TrustedProxies() const;
  void SetLimits(const config::Limits& limits);
  ConnectionTable& connections() { return connections_; }
  std::optional<std::string> Problem(async::Time now) const;

  // Takes over `fd`, and passes it to `serve` if there is room, or else closes it.
  void Receive(int fd, const CallerAddress& remote, async::Callback<int> serve);

  // Guards memory for as long as the result lives.
  MemoryGuard GuardMemory() { return {reactor_, memory_mib_, connections_, metrics_}; }

 private:
  bool Admit(int fd, const CallerAddress& remote, const std::optional<Proxied>& proxied);
  void ResetAged();

  net::Reactor& reactor_;
  Metrics& metrics_;
  ConnectionTable connections_;
  config::AddressRanges proxies_;
  ProxyLobby lobby_;
  async::Timer age_timer_;
  LogThrottle log_;
  std::atomic<size_t> capacity_ = 0;
  std::atomic<bool> short_of_descriptors_ = false;
  std::atomic<size_t> memory_mib_ = 0;
  std::atomic<async::Duration> longest_age_{};
  std::atomic<async::Duration> step_{};
};

}  // namespace pqkx::server
