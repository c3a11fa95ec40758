#pragma once

#include "common/net/reactor.h"
#include "gateway/configuration.h"
#include "pqkx/client/local_client.h"

namespace pqkx::gateway {

// Serves HTTPS on the reactor's thread, one request to a connection.
class Server {
 public:
  // Throws if it cannot listen.
  Server(net::Reactor& reactor, const client::Address& address, ConfigurationFiles& files,
         const client::LocalClient& daemon);

  // Once the reactor has stopped. Waits for the calls to the daemon that are under way.
  ~Server();

  // HOST:PORT, with the real port.
  std::string address() const;

 private:
  class Connection;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pqkx::gateway
