// Connects to whichever of some endpoints answers first, as RFC 8305 describes: IPv6 and IPv4
// addresses take turns, each with a head start of 250 ms on the next, and none is given up before
// another has connected.
#pragma once

#include "common/exchange/transport.h"
#include "common/net/socket.h"

namespace pqkx::net {

struct TcpConnection {
  Socket socket;            // Without Nagle's delay.
  exchange::Dialed dialed;  // With no channel yet.
};

std::unique_ptr<exchange::Dial> DialTcp(Reactor& reactor, exchange::DialRequest request,
                                        async::Callback<Result<TcpConnection>> done);

}  // namespace pqkx::net
