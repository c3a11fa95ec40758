#pragma once

#include <thread>

#include "common/net/reactor.h"
#include "common/rpc/event_loop.h"

namespace pqkx::server {

// The daemon's event loop, on which the node and every call live. gRPC gives each thread that waits
// on a queue a turn at reading the sockets, so a second would put a thread hop into every step.
class Loop final : public rpc::EventLoop {
 public:
  // `main` is the reactor of the process's first thread, which tells it when the clock jumps.
  explicit Loop(net::Reactor& main);

  void Start();

  // First shut every server down and cancel every call, or it waits for them.
  void Join();

 private:
  std::thread thread_;
};

}  // namespace pqkx::server
