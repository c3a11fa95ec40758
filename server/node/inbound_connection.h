#pragma once

#include <atomic>
#include <functional>

#include "common/exchange/link_reading.h"
#include "server/node/source.h"

namespace pqkx::server {

// A connection to the TCP port, as its sessions and the thread that guards the port both see it.
struct InboundConnection {
  uint64_t id = 0;  // Never used again.
  Source source;
  async::Time opened;
  bool is_proxied = false;  // Then `measure` sees only the way to the proxy.
  std::function<exchange::LinkReading()> measure = [] { return exchange::LinkReading(); };

  std::atomic<uint64_t> bytes_consumed = 0;  // Of whole messages, which gRPC no longer holds.
  std::atomic<bool> is_peer = false;         // A configured peer has proved itself on it.
  std::atomic<int> rotations = 0;            // Streams that a peer holds open for its next one.
};

}  // namespace pqkx::server
