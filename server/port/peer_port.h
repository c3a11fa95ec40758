#pragma once

#include <functional>
#include <memory>
#include <string>

#include "pqkx/config/settings.h"
#include "server/node/node.h"
#include "server/rpc/loop.h"
#include "server/system/metrics.h"

namespace pqkx::server {

// Both ends of the daemon's connections with other hosts.
class PeerPort {
 public:
  PeerPort(net::Reactor& main, Loop& loop, Metrics& metrics);
  ~PeerPort();

  // Binds the address, if the settings have one. Callers wait in the kernel's queue until Serve.
  Status Bind(const config::Settings& settings);

  // HOST:PORT with the real port. Empty if it is off.
  const std::string& address() const;

  exchange::Dialer& dialer();

  // Before the loop starts. While `accepting` is false, new connections are closed.
  void Serve(Node& node, size_t largest_request_bytes, std::function<bool()> accepting);

  // On the loop.
  void Describe(client::DaemonStatus& status) const;

  // These two are for the first thread, before and after the node is closed.
  void StopListening();
  void Shutdown(async::Duration grace);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace pqkx::server
