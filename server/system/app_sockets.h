#pragma once

#include <list>

#include "common/config/apps.h"
#include "server/rpc/rpc_server.h"
#include "server/system/listener.h"

namespace pqkx::server {

// Who is at the other end of a Unix socket, as of when it connected.
std::optional<config::Account> AccountOfCaller(int fd);

// A socket for each application. For the reactor's thread alone.
//
// The daemon can give a file to no other user, so anybody may connect, and the node judges each
// call. gRPC cannot say on which connection a call came, so each account gets a server of its own.
class AppSockets {
 public:
  AppSockets(net::Reactor& reactor, Loop& loop, Node& node, config::Paths paths);

  // Opens the sockets that are missing and closes the others. Returns what it could not open.
  std::vector<Error> Apply(const config::AppsByName& apps);

  // Once the reactor has stopped, and while the loop runs.
  void StopListening() { sockets_.clear(); }
  void Shutdown(async::Duration grace);

 private:
  // gRPC closes a descriptor without telling, and its number is then used again.
  struct Connection {
    bool IsOpen() const;

    int fd;
    ino_t inode;
  };

  struct Server {
    explicit Server(async::Executor& executor) : retirement(executor) {}

    Caller caller;
    bool admitted = false;
    std::unique_ptr<RpcServer> rpc;
    std::vector<Connection> connections;
    async::Timer retirement;
    bool is_shut_down = false;
  };

  struct Socket {
    config::App app;
    std::unique_ptr<Listener> listener;
    std::list<Server*> servers;  // The oldest is first.
    LogThrottle full_log;
  };

  Result<std::unique_ptr<Listener>> Listen(const std::string& name);
  bool Accept(Socket& socket, int fd);
  Server& ServerFor(Socket& socket, const config::Account& account, bool admitted);
  void Retire(Server& server, async::Duration after);

  net::Reactor& reactor_;
  Loop& loop_;
  Node& node_;
  const config::Paths paths_;
  const config::Limits limits_;
  std::list<Server> servers_;  // Each stays until the loop has let go of it.
  std::map<std::string, Socket> sockets_;
};

}  // namespace pqkx::server
