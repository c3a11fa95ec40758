#pragma once

#include <atomic>
#include <thread>

#include "common/net/reactor.h"
#include "common/rpc/queue.h"

namespace pqkx::server {

// The daemon's event loop, on which the node and every call live.
//
// Asio cannot wait for gRPC's sockets, nor gRPC for ours, so each has a thread. But whichever hears
// of an event runs its handler itself, as a turn of the one reactor. So neither a handshake nor a
// local call has to wake another thread, and still no two handlers ever run at once.
class Loop final : public net::Reactor, public rpc::Queue {
 public:
  Loop();

  // Runs the handlers that are still due.
  ~Loop() override;

  void Start();

  // First shut every server down and cancel every call, or it waits for them.
  void Join();

 private:
  void FollowQueue();
  void CompletePending();

  std::thread reactor_thread_;
  std::thread queue_thread_;
  std::atomic<bool> joining_ = false;
  std::atomic<size_t> handed_over_ = 0;
};

}  // namespace pqkx::server
