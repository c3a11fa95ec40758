#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/http2/dialer.h"
#include "pqkx/config/settings.h"
#include "server/port/connection_table.h"
#include "server/port/proxy_lobby.h"
#include "server/system/listener.h"
#include "server/system/metrics.h"

namespace pqkx::server {

// Both ends of the daemon's connections with other hosts. It lives on the node's loop.
class PeerPort {
 public:
  PeerPort(net::Reactor& loop, Metrics& metrics) : loop_(loop), metrics_(metrics), dialer_(loop) {}

  // Binds the address, if the settings have one. Callers wait in the kernel's queue until Serve.
  Status Bind(const config::Settings& settings);

  // HOST:PORT with the real port. Empty if it is off.
  const std::string& address() const { return address_; }

  exchange::Dialer& dialer() { return dialer_; }

  void Serve(Node& node, size_t largest_request_bytes);
  void Describe(client::DaemonStatus& status) const;

  // After the node has been closed, so that each call hears why it ends.
  void Close();

 private:
  void Receive(int fd, const CallerAddress& remote);
  void Admit(net::Socket socket, const CallerAddress& caller, bool is_proxied);

  net::Reactor& loop_;
  Metrics& metrics_;
  http2::Dialer dialer_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::string address_;
  config::AddressRanges proxies_;
  Node* node_ = nullptr;
  std::optional<ConnectionTable> connections_;
  std::optional<ProxyLobby> lobby_;
};

}  // namespace pqkx::server
