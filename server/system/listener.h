#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/net/reactor.h"
#include "pqkx/client/address.h"
#include "server/system/caller_address.h"

namespace pqkx::server {

// An accept loop. gRPC 1.51's own never accepts again once it has run out of descriptors, and
// silently shares a port or takes over a socket that another daemon holds; this one does neither.
class Listener {
 public:
  // Takes over `fd`, which is non-blocking and close-on-exec. `caller` is empty on a Unix socket.
  using Handler = std::function<void(int fd, const CallerAddress& caller)>;

  enum class Access { kOwnerAndGroup, kAnybody };

  // One for each of the name's addresses that this host has, and at least one. Port 0 takes a free
  // port. "::" takes IPv4 callers too.
  static Result<std::vector<std::unique_ptr<Listener>>> OnTcp(net::Reactor& reactor,
                                                              const client::Address& address);

  // Makes the folder if need be, and holds `path`.lock. The socket file goes when the listener
  // does.
  static Result<std::unique_ptr<Listener>> OnUnixSocket(net::Reactor& reactor,
                                                        const std::filesystem::path& path,
                                                        Access access = Access::kOwnerAndGroup);

  // On the reactor's thread, or while that is not running.
  virtual ~Listener() = default;

  // Callers wait in the kernel's queue until the reactor runs.
  virtual void Start(Handler handler) = 0;

  // HOST:PORT with the real port, or the socket's path.
  virtual std::string address() const = 0;
};

}  // namespace pqkx::server
