#include "server/system/listener.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>
#include <set>
#include <sstream>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "common/net/socket.h"
#include "pqkx/text.h"
#include "server/node/monitor.h"

namespace pqkx::server {
namespace {

using Tcp = boost::asio::ip::tcp;
using UnixStream = boost::asio::local::stream_protocol;
using boost::system::system_error;

constexpr auto kAcceptRetryDelay = std::chrono::milliseconds(50);

// About as long as a connection's turn, so that neither kind of work holds up the other.
constexpr int kMostAcceptsInATurn = 4;

// Without a limit the kernel would hold megabytes for a caller who does not read.
constexpr int kMostUnsentBytes = 32 << 10;

CallerAddress CallerAt(const Tcp::endpoint& caller) {
  return CallerAddress::Of(caller.address().to_string());
}

CallerAddress CallerAt(const UnixStream::endpoint& /*caller*/) { return {}; }

std::string TextOf(const auto& endpoint) {
  std::ostringstream text;
  text << endpoint;
  return text.str();
}

// Asio would accept a socket that blocks, and that a child process inherits.
template <typename Protocol>
class AcceptLoop : public Listener {
 public:
  AcceptLoop(net::Reactor& reactor, typename Protocol::acceptor acceptor)
      : address_(TextOf(acceptor.local_endpoint())),
        socket_(reactor, acceptor.release()),
        reactor_(reactor),
        retry_(reactor) {
    fcntl(socket_.fd(), F_SETFL, O_NONBLOCK);
  }

  void Start(Handler handler) override {
    handler_ = std::move(handler);
    AwaitCallers();
  }

  std::string address() const override { return address_; }

 private:
  void AwaitCallers() {
    socket_.AwaitReadable([this] { Accept(); });
  }

  void Accept() {
    for (int accepted = 0; accepted < kMostAcceptsInATurn; ++accepted) {
      typename Protocol::endpoint caller;
      auto size = static_cast<socklen_t>(caller.capacity());
      const int fd = accept4(socket_.fd(), caller.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (fd < 0 && errno == EAGAIN) break;
      if (fd < 0 && errno != ECONNABORTED) return Pause(std::strerror(errno));
      if (fd >= 0) handler_(fd, CallerAt(caller));
    }
    AwaitCallers();
  }

  // Most often the descriptors have run out. The caller stays in the kernel's queue meanwhile.
  void Pause(const std::string& cause) {
    if (throttle_.Allow(reactor_.Now()))
      spdlog::warn("cannot accept on {}: {}; trying again", address(), cause);
    retry_.Set(reactor_.Now() + kAcceptRetryDelay, [this] { Accept(); });
  }

  const std::string address_;
  net::Socket socket_;
  net::Reactor& reactor_;
  async::Timer retry_;
  Handler handler_;
  LogThrottle throttle_;
};

class UnixAcceptLoop final : public AcceptLoop<UnixStream> {
 public:
  UnixAcceptLoop(net::Reactor& reactor, UnixStream::acceptor acceptor,
                 boost::asio::posix::stream_descriptor lock)
      : AcceptLoop(reactor, std::move(acceptor)), path_(address()), lock_(std::move(lock)) {}
  ~UnixAcceptLoop() override { unlink(path_.c_str()); }

 private:
  std::string path_;
  boost::asio::posix::stream_descriptor lock_;
};

Tcp::acceptor Listen(net::Reactor& reactor, const Tcp::endpoint& endpoint) {
  Tcp::acceptor acceptor(reactor.context(), endpoint.protocol());
  acceptor.set_option(Tcp::acceptor::reuse_address(true));  // Never SO_REUSEPORT.
  if (endpoint.address().is_v6()) acceptor.set_option(boost::asio::ip::v6_only(false));
  // Each connection inherits these two.
  acceptor.set_option(Tcp::no_delay(true));
  setsockopt(acceptor.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMostUnsentBytes,
             sizeof kMostUnsentBytes);
  acceptor.bind(endpoint);
  acceptor.listen();
  return acceptor;
}

}  // namespace

Result<std::vector<std::unique_ptr<Listener>>> Listener::OnTcp(net::Reactor& reactor,
                                                               const client::Address& address) try {
  std::set<boost::asio::ip::address> hosts;
  for (const auto& entry : Tcp::resolver(reactor.context())
                               .resolve(address.host, "0", Tcp::resolver::numeric_service)) {
    hosts.insert(entry.endpoint().address());
  }
  std::vector<std::unique_ptr<Listener>> listeners;
  std::exception_ptr missing;
  uint16_t port = address.port;
  for (const boost::asio::ip::address& host : hosts) {
    try {
      Tcp::acceptor acceptor = Listen(reactor, {host, port});
      port = acceptor.local_endpoint().port();
      listeners.push_back(std::make_unique<AcceptLoop<Tcp>>(reactor, std::move(acceptor)));
    } catch (const system_error& error) {
      // `localhost` names ::1 even where IPv6 is off.
      if (error.code().value() != EADDRNOTAVAIL && error.code().value() != EAFNOSUPPORT) throw;
      missing = std::current_exception();
    }
  }
  if (listeners.empty()) std::rethrow_exception(missing);
  return listeners;
} catch (const system_error& error) {
  const bool in_use = error.code() == boost::asio::error::address_in_use;
  return Error(Reason::kUnavailable, "cannot listen on ", Quoted(address.host), " port ",
               address.port, ": ", error.code().message(), "; ",
               in_use ? "stop the program that has it, or " : "",
               "choose another address with --listen");
}

Result<std::unique_ptr<Listener>> Listener::OnUnixSocket(net::Reactor& reactor,
                                                         const std::filesystem::path& path,
                                                         Access access) {
  const auto refusal = [&](const std::string& cause) {
    return Error(Reason::kUnavailable, "cannot use the socket ", path.string(), ": ", cause,
                 access == Access::kAnybody ? "" : "; choose another path with --socket");
  };
  if (path.native().size() >= sizeof sockaddr_un::sun_path) {
    return refusal("a socket's path may have at most 107 bytes");
  }
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return refusal(error.message());

  // The lock file stays for good: removing it would let two daemons lock two different files.
  const int lock_fd =
      open((path.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (lock_fd < 0) return refusal(std::strerror(errno));
  boost::asio::posix::stream_descriptor lock(reactor.context(), lock_fd);
  if (flock(lock_fd, LOCK_EX | LOCK_NB) != 0) {
    return refusal(errno == EWOULDBLOCK ? "another pqkxd is using it" : std::strerror(errno));
  }

  if (const auto left = std::filesystem::symlink_status(path, error); exists(left)) {
    if (!is_socket(left)) return refusal("it exists and is not a socket");
    unlink(path.c_str());  // Its daemon was killed, or it would hold the lock.
  }
  try {
    UnixStream::acceptor acceptor(reactor.context(), UnixStream());
    acceptor.bind(path.string());
    // A container may be able to put a link in an application's folder.
    const int failed = access == Access::kAnybody
                           ? fchmodat(AT_FDCWD, path.c_str(), 0666, AT_SYMLINK_NOFOLLOW)
                           : chmod(path.c_str(), 0660);
    if (failed != 0) return refusal(std::strerror(errno));
    acceptor.listen();
    return std::make_unique<UnixAcceptLoop>(reactor, std::move(acceptor), std::move(lock));
  } catch (const system_error& failure) {
    return refusal(failure.code().message());
  }
}

}  // namespace pqkx::server
