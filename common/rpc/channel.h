// Channels to other hosts, with gRPC's unsuitable defaults replaced.
#pragma once

#include <grpcpp/channel.h>

#include <chrono>
#include <memory>

#include "pqkx/client/address.h"

namespace pqkx::rpc {

// A channel with keepalive pings this often while a stream is open, and drops the connection if
// the reply takes longer than the timeout. A server must tolerate pings at twice this rate.
inline constexpr std::chrono::seconds kKeepaliveInterval{5};
inline constexpr std::chrono::seconds kKeepaliveTimeout{3};
static_assert(
    kKeepaliveInterval + kKeepaliveTimeout <= std::chrono::seconds{9},
    "Keys must agree within 10 s of a silent loss, the back-off and a handshake included");

// Each has a connection of its own, made at the first call. Replace a channel that has failed to
// connect: gRPC would fail further calls on it until its back-off was over.
std::shared_ptr<grpc::Channel> NewChannel(const client::Address& address, bool keepalive = false);

// Keeps gRPC running until the program ends; left to itself it stops its threads whenever the last
// channel goes. Also turns off Abseil's deadlock detector, a debugging aid that Debian's build
// leaves on, and that updates a global graph at every lock.
void PrepareGrpcLibrary();

}  // namespace pqkx::rpc
