#pragma once

#include <functional>
#include <list>

#include "common/net/proxy_header.h"
#include "common/net/socket.h"
#include "server/system/caller_address.h"

namespace pqkx::server {

// Where a trusted proxy's connections wait for their PROXY headers. Until then nobody knows whose
// they are, so they take no caller's place.
class ProxyLobby {
 public:
  // Of the socket, the header has been read and nothing more.
  using Admit = std::function<void(net::Socket socket, const CallerAddress& caller)>;
  using Refuse = std::function<void(const std::string& proxy, const Error& why)>;

  // Past `capacity`, the connection that has waited longest is closed. Some proxies send the header
  // only with their caller's first bytes, so to refuse newcomers would let silent callers lock out
  // all the others.
  ProxyLobby(net::Reactor& reactor, size_t capacity, Admit admit, Refuse refuse);

  // Closes the socket unless a valid header comes within `patience`.
  void Receive(net::Socket socket, const CallerAddress& proxy, async::Duration patience);

 private:
  struct Waiting {
    Waiting(net::Reactor& reactor, net::Socket connected, CallerAddress from)
        : socket(std::move(connected)), deadline(reactor), proxy(std::move(from)) {}

    net::Socket socket;
    async::Timer deadline;
    CallerAddress proxy;
    net::ProxyHeader header;
  };
  using Place = std::list<Waiting>::iterator;

  void Read(Place waiting);
  void TurnAway(Place waiting, const Error& error);

  net::Reactor& reactor_;
  const size_t capacity_;
  const Admit admit_;
  const Refuse refuse_;
  std::list<Waiting> oldest_first_;
};

}  // namespace pqkx::server
