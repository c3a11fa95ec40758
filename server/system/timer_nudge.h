#pragma once

#include "common/rpc/event_loop.h"

// Makes gRPC's timer thread work out its next wake-up again. Debian's library exports it, though
// no header declares it, so it is weak.
[[gnu::weak]] void grpc_kick_poller();

namespace pqkx::server {

// gRPC 1.51's timer thread sleeps until a time of the wall clock. If that clock is set back by a
// day, keepalive pings stop for a day, unless something wakes it.
class TimerNudge {
 public:
  explicit TimerNudge(rpc::EventLoop& loop) : timer_(loop) {
    if (grpc_kick_poller != nullptr) Nudge();
  }

 private:
  void Nudge() {
    grpc_kick_poller();
    timer_.Set(rpc::TimeIn(std::chrono::seconds(1)), [this] { Nudge(); });
  }

  rpc::Timer timer_;
};

}  // namespace pqkx::server
