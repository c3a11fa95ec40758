// Handshakes with a daemon over TCP, as Alice.
//
//   Connection connection(Address::Parse("pi.local").value());
//   HandshakeReport report = connection.Handshake({.kem = FindKem("x-wing").value()});
//   if (report.secret) std::cout << report.secret->id().ToHex();
#pragma once

#include <memory>
#include <vector>

#include "pqkx/client/address.h"
#include "pqkx/client/handshake_report.h"

namespace pqkx::client {

// One TCP connection, shared with no other Connection, that carries all its handshakes.
// Every call blocks, and connects first if it has to, also after a failure. One thread at a time.
class Connection {
 public:
  explicit Connection(Address address);

  // For a daemon with several addresses. It moves on from one that refuses or stays silent.
  static Connection ToAny(std::vector<Address> addresses);

  Connection(Connection&&) noexcept;
  Connection& operator=(Connection&&) noexcept;
  ~Connection();

  // Connects, and waits a round trip for a sign of life. A later handshake then need not connect.
  Status Connect(Duration timeout = kDefaultTimeout);

  Result<ServerInfo> GetInfo(Duration timeout = kDefaultTimeout);

  // gRPC's standard health check, which is also the emptiest call there is.
  Status CheckHealth(Duration timeout = kDefaultTimeout);

  HandshakeReport Handshake(HandshakeOptions options);

 private:
  struct Impl;
  explicit Connection(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::client
