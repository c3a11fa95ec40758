#pragma once

#include <functional>
#include <list>

#include "common/net/proxy_header.h"
#include "common/net/reactor.h"
#include "server/node/monitor.h"
#include "server/system/caller_address.h"

namespace pqkx::server {

// Where a trusted proxy's connections wait for their PROXY headers. Until then nobody knows whose
// they are, so they take no caller's place. It works on the reactor's thread.
class ProxyLobby {
 public:
  // Takes over `fd`, of which the header has been read and nothing more.
  using Handler = std::function<void(int fd, const net::ProxyHeader& header)>;

  // Past `capacity`, the connection that has waited longest is closed. Some proxies send the header
  // only with their caller's first bytes, so to refuse newcomers would let silent callers lock out
  // all the others.
  ProxyLobby(net::Reactor& reactor, Monitor& monitor, size_t capacity);
  ~ProxyLobby();

  // Takes over `fd`, and closes it unless a valid header comes within `patience`.
  // An address that is not `trusted` need send none, and its header may name no other address.
  void Receive(int fd, const CallerAddress& proxy, bool trusted, async::Duration patience,
               Handler handler);

 private:
  struct Waiting;

  void Read(Waiting& waiting);
  void Refuse(Waiting& waiting, const Error& error);

  net::Reactor& reactor_;
  Monitor& monitor_;
  const size_t capacity_;
  std::list<std::shared_ptr<Waiting>> oldest_first_;
  LogThrottle log_;
};

}  // namespace pqkx::server
