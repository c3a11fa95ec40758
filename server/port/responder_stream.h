#pragma once

#include "server/node/responder_session.h"
#include "server/rpc/call.h"

namespace pqkx::server {

// In bytes, because gRPC reports a message that does not parse as the end of the stream.
using HandshakeRpc = DuplexCall<grpc::ByteBuffer, grpc::ByteBuffer>;

// Carries the call's messages to `session` and back, and keeps it alive meanwhile.
void ServeHandshakes(std::shared_ptr<HandshakeRpc> call, std::shared_ptr<ResponderSession> session);

}  // namespace pqkx::server
