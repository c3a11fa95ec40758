// Connects to whichever of some endpoints answers first, as RFC 8305 describes: IPv6 and IPv4
// addresses take turns, each with a head start of 250 ms on the next, and none is given up before
// another has connected.
#pragma once

#include "common/exchange/transport.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::net {

struct TcpConnection {
  std::shared_ptr<config::Descriptor> socket;  // Non-blocking, and without Nagle's delay.
  exchange::Dialed dialed;                     // With no channel yet.
};

// The work is done by one thread that the whole process shares. `done` runs on `executor`.
std::unique_ptr<exchange::Dial> DialTcp(async::Executor& executor, exchange::DialRequest request,
                                        async::Callback<Result<TcpConnection>> done);

}  // namespace pqkx::net
