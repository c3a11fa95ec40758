// Alice's end of one ExchangeService.Handshake stream.
#pragma once

#include <grpcpp/channel.h>

#include "common/exchange/transport.h"
#include "common/rpc/event_loop.h"

namespace pqkx::rpc {

// A read is always pending, so the end of the stream is noticed even while nobody uses it.
std::unique_ptr<exchange::InitiatorStream> NewInitiatorStream(
    EventLoop& loop, const std::shared_ptr<grpc::Channel>& channel);

// The end of a call to another host, as exchange::Channel reports it.
Error RemoteError(const grpc::Status& status);

}  // namespace pqkx::rpc
