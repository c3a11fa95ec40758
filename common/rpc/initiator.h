// Alice's side of ExchangeService, on an event loop. Connection is its blocking form.
#pragma once

#include <functional>
#include <memory>

#include "common/rpc/event_loop.h"
#include "pqkx/client/connection.h"

namespace pqkx::rpc {

// Calls one daemon over one connection. It connects when it has to, keeps its streams open between
// handshakes, and starts afresh after a failure, so a restart of the daemon costs no handshake.
//
// Use and destroy it on the loop's thread. Each callback runs exactly once, on that thread, and
// never inside the call that it was given to; it may use or destroy the Initiator.
class Initiator {
 public:
  template <typename T>
  using Callback = std::function<void(T)>;

  struct Options {
    // Handshakes that run at once. Further ones wait their turn, within their timeouts.
    size_t max_streams = 8;

    // Pings while a stream is open, so that a daemon which vanishes silently is noticed.
    bool keepalive = false;

    // Told when a stream ends between handshakes. Not called after the destructor.
    Callback<Error> on_stream_end;

    // Runs the steps of a slow scheme. If empty, they block the loop.
    EventLoop::Executor run_slow;
  };

  Initiator(EventLoop& loop, client::Address address, Options options);
  Initiator(const Initiator&) = delete;
  Initiator& operator=(const Initiator&) = delete;

  // Calls in progress end with kCancelled; their callbacks run later.
  ~Initiator();

  void Connect(client::Duration timeout, Callback<Status> done);
  void GetInfo(client::Duration timeout, Callback<Result<client::ServerInfo>> done);
  void CheckHealth(client::Duration timeout, Callback<Status> done);
  void Handshake(client::HandshakeOptions options, Callback<client::HandshakeReport> done);

 private:
  std::shared_ptr<class Link> link_;
};

}  // namespace pqkx::rpc
