#include "server/port/peer_port.h"

#include <unistd.h>

#include "common/rpc/dialer.h"
#include "server/port/exchange_service.h"
#include "server/port/port_guard.h"
#include "server/rpc/rpc_server.h"
#include "server/system/listener.h"

namespace pqkx::server {

struct PeerPort::Parts {
  void ApplyLimits(const config::Limits& limits) {
    guard.SetLimits(limits);
    server->SetBufferLimit(limits.buffer_mib);
  }

  net::Reactor& main;
  Loop& loop;
  PortGuard guard;
  rpc::GrpcDialer dialer{loop};
  async::Timer follow_limits{loop};
  std::vector<std::unique_ptr<Listener>> listeners;
  std::string address;
  std::unique_ptr<RpcServer> server;
  async::Handle peer_changes;
  async::Handle memory_guard;
};

PeerPort::PeerPort(net::Reactor& main, Loop& loop, Metrics& metrics)
    : parts_(new Parts{main, loop, PortGuard(main, metrics)}) {}

PeerPort::~PeerPort() = default;

Status PeerPort::Bind(const config::Settings& settings) {
  if (!settings.listen) return {};
  parts_->listeners = PQKX_TRY(Listener::OnTcp(parts_->main, *settings.listen));
  parts_->address = parts_->listeners.front()->address();
  parts_->guard.Trust(settings.trusted_proxies);
  return {};
}

const std::string& PeerPort::address() const { return parts_->address; }
exchange::Dialer& PeerPort::dialer() { return parts_->dialer; }

void PeerPort::Serve(Node& node, size_t largest_request_bytes, std::function<bool()> accepting) {
  Parts& parts = *parts_;
  ConnectionTable& connections = parts.guard.connections();
  std::vector<std::unique_ptr<Service>> services;
  services.push_back(NewExchangeService(parts.loop, node, connections));
  services.push_back(NewHealthService(parts.loop, node, {"pqkx.v1.ExchangeService"},
                                      [&connections](const std::string& uri) {
                                        return connections.Find(AddressOfCaller(uri))->source;
                                      }));
  parts.server =
      RpcServer::ForNetwork(parts.loop, node.limits(), std::move(services), largest_request_bytes);

  parts.ApplyLimits(node.limits());
  parts.peer_changes = node.peer_changes().Add([&parts, &node](const std::string& /*name*/) {
    parts.follow_limits.Set(async::Time::min(), [&] { parts.ApplyLimits(node.limits()); });
  });
  parts.main.Post([&parts] {
    parts.memory_guard = std::shared_ptr<MemoryGuard>(new MemoryGuard(parts.guard.GuardMemory()));
  });
  for (const auto& listener : parts.listeners) {
    listener->Start([&parts, accepting](int fd, const CallerAddress& caller) {
      if (!accepting()) return void(close(fd));
      parts.guard.Receive(fd, caller, [&parts](int admitted) { parts.server->Adopt(admitted); });
    });
  }
}

void PeerPort::Describe(client::DaemonStatus& status) const {
  status.listen = parts_->address;
  status.trusted_proxies = parts_->guard.TrustedProxies();
  if (const auto problem = parts_->guard.Problem(parts_->loop.Now())) {
    status.problems.push_back(*problem);
  }
}

void PeerPort::StopListening() {
  parts_->listeners.clear();
  parts_->memory_guard.reset();
}

void PeerPort::Shutdown(async::Duration grace) { parts_->server->Shutdown(grace); }

}  // namespace pqkx::server
