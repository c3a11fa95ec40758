// Connections to other hosts: Asio dials, and gRPC is handed the socket. Such a channel sends its
// first call without waiting for the server's greeting, which saves a round trip.
#pragma once

#include "common/exchange/transport.h"
#include "common/rpc/event_loop.h"

namespace pqkx::rpc {

class GrpcDialer final : public exchange::Dialer {
 public:
  explicit GrpcDialer(EventLoop& loop) : loop_(loop) {}

  std::unique_ptr<exchange::Dial> Start(exchange::DialRequest request,
                                        async::Callback<Result<exchange::Dialed>> done) override;
  Bytes Encode(const KeyRequest& request) const override;

 private:
  EventLoop& loop_;
};

}  // namespace pqkx::rpc
