#include "server/port/proxy_lobby.h"

#include <sys/socket.h>

#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

namespace pqkx::server {

struct ProxyLobby::Waiting {
  explicit Waiting(net::Reactor& reactor) : socket(reactor.context()), deadline(reactor) {}

  boost::asio::posix::stream_descriptor socket;
  async::Timer deadline;
  std::string proxy;
  bool trusted = false;
  Handler handler;
  net::ProxyHeader header;
  std::list<std::shared_ptr<Waiting>>::iterator place;
};

ProxyLobby::ProxyLobby(net::Reactor& reactor, Monitor& monitor, size_t capacity)
    : reactor_(reactor), monitor_(monitor), capacity_(capacity) {}

ProxyLobby::~ProxyLobby() = default;

void ProxyLobby::Receive(int fd, const CallerAddress& proxy, bool trusted, async::Duration patience,
                         Handler handler) {
  Waiting& waiting = *oldest_first_.emplace_back(std::make_shared<Waiting>(reactor_));
  waiting.place = std::prev(oldest_first_.end());
  waiting.proxy = proxy.host;
  waiting.trusted = trusted;
  waiting.handler = std::move(handler);
  if (boost::system::error_code error; waiting.socket.assign(fd, error)) {
    close(fd);
    return Refuse(waiting, Error(Reason::kInternal, error.message()));
  }
  waiting.deadline.Set(reactor_.Now() + patience, [this, &waiting] {
    Refuse(waiting,
           Error(Reason::kDeadlineExceeded, "no whole PROXY header came in limits.step_seconds"));
  });
  Read(waiting);
  if (oldest_first_.size() > capacity_) {
    Refuse(*oldest_first_.front(),
           Error(Reason::kResourceExhausted, capacity_, " later ones await a PROXY header too"));
  }
}

void ProxyLobby::Read(Waiting& waiting) {
  while (const size_t missing = waiting.header.missing()) {
    std::array<uint8_t, 4096> piece{};
    const int fd = waiting.socket.native_handle();
    const bool optional = !waiting.trusted && waiting.header.size() == 0;
    ssize_t size = optional ? recv(fd, piece.data(), 1, MSG_PEEK) : 1;
    if (optional && size == 1 && piece[0] != net::kLocalProxyHeader[0]) break;
    if (size == 1) size = recv(fd, piece.data(), std::min(missing, piece.size()), 0);
    if (size < 0 && errno == EAGAIN) {
      return waiting.socket.async_wait(
          boost::asio::posix::stream_descriptor::wait_read,
          [this, weak = std::weak_ptr(*waiting.place)](const auto& /*error*/) {
            if (const auto still = weak.lock()) Read(*still);
          });
    }
    // To connect and hang up is the plainest health check, and no fault.
    if (size <= 0 && waiting.header.size() == 0) return void(oldest_first_.erase(waiting.place));
    const Status added =
        size > 0 ? waiting.header.Add(ByteView(piece).first(size))
                 : Error(Reason::kInvalidArgument, "it hung up in the middle of its PROXY header");
    if (!added) return Refuse(waiting, added.error());
  }
  const std::string named = waiting.header.caller();
  if (!waiting.trusted && !named.empty() && CallerAddress::Of(named, 0).host != waiting.proxy) {
    return Refuse(waiting, Error(Reason::kInvalidArgument,
                                 "its PROXY header names another address, and it is not in "
                                 "trusted_proxies; add it there if it is your load balancer"));
  }
  waiting.handler(waiting.socket.release(), waiting.header);
  oldest_first_.erase(waiting.place);
}

void ProxyLobby::Refuse(Waiting& waiting, const Error& error) {
  monitor_.CountRefusal(error.reason());
  monitor_.Log(
      log_.Allow(reactor_.Now()) ? Monitor::Level::kWarning : Monitor::Level::kDebug, waiting.proxy,
      ": refused a connection: ", error.message(),
      waiting.trusted
          ? "; an address in trusted_proxies must start each with version 2 of that header "
            "(send-proxy-v2 in HAProxy)"
          : "");
  oldest_first_.erase(waiting.place);
}

}  // namespace pqkx::server
