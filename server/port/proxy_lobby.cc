#include "server/port/proxy_lobby.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pqkx::server {

ProxyLobby::ProxyLobby(net::Reactor& reactor, size_t capacity, Admit admit, Refuse refuse)
    : reactor_(reactor),
      capacity_(capacity),
      admit_(std::move(admit)),
      refuse_(std::move(refuse)) {}

void ProxyLobby::Receive(net::Socket socket, const CallerAddress& proxy, async::Duration patience) {
  const auto waiting =
      oldest_first_.emplace(oldest_first_.end(), reactor_, std::move(socket), proxy);
  waiting->deadline.Set(reactor_.Now() + patience, [this, waiting] {
    TurnAway(waiting,
             Error(Reason::kDeadlineExceeded, "no whole PROXY header came in limits.step_seconds"));
  });
  Read(waiting);
  if (oldest_first_.size() > capacity_) {
    TurnAway(oldest_first_.begin(),
             Error(Reason::kResourceExhausted, capacity_, " later ones await a PROXY header too"));
  }
}

void ProxyLobby::Read(Place waiting) {
  while (const size_t missing = waiting->header.missing()) {
    std::array<uint8_t, 4096> piece{};
    const Result<size_t> size =
        waiting->socket.Read(std::span(piece).first(std::min(missing, piece.size())));
    if (size && *size == 0)
      return waiting->socket.AwaitReadable([this, waiting] { Read(waiting); });
    // To connect and hang up is the plainest health check, and no fault.
    if (!size && waiting->header.size() == 0) return void(oldest_first_.erase(waiting));
    const Status added =
        size ? waiting->header.Add(ByteView(piece).first(*size))
             : Error(Reason::kInvalidArgument, "it hung up in the middle of its PROXY header");
    if (!added) return TurnAway(waiting, added.error());
  }
  const std::string caller = waiting->header.caller();
  admit_(std::move(waiting->socket), caller.empty() ? waiting->proxy : CallerAddress::Of(caller));
  oldest_first_.erase(waiting);
}

void ProxyLobby::TurnAway(Place waiting, const Error& error) {
  refuse_(waiting->proxy.host,
          Error(error.reason(), error.message(),
                "; an address in trusted_proxies must start each with version 2 of that header "
                "(send-proxy-v2 in HAProxy)"));
  oldest_first_.erase(waiting);
}

}  // namespace pqkx::server
