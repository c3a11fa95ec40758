#include "server/port/peer_port.h"

#include <algorithm>
#include <utility>

namespace pqkx::server {

Status PeerPort::Bind(const config::Settings& settings) {
  if (!settings.listen) return {};
  listeners_ = PQKX_TRY(Listener::OnTcp(loop_, *settings.listen));
  address_ = listeners_.front()->address();
  proxies_ = settings.trusted_proxies;
  return {};
}

void PeerPort::Serve(Node& node, size_t largest_request_bytes) {
  node_ = &node;
  connections_.emplace(loop_, node, largest_request_bytes);
  lobby_.emplace(
      loop_, SpareDescriptors() / 4,
      [this](net::Socket socket, const CallerAddress& caller) {
        Admit(std::move(socket), caller, /*is_proxied=*/true);
      },
      [this](const std::string& proxy, const Error& why) {
        connections_->RefusedProxy(proxy, why);
      });
  for (const auto& listener : listeners_) {
    listener->Start([this](int fd, const CallerAddress& remote) { Receive(fd, remote); });
  }
}

// A load balancer's check, or a peer with several endpoints, goes on from a replica that hangs up.
void PeerPort::Receive(int fd, const CallerAddress& remote) {
  net::Socket socket(loop_, fd);
  if (!node_->CheckServing()) return;
  if (std::ranges::any_of(proxies_,
                          [&](const auto& range) { return range.Contains(remote.host); })) {
    lobby_->Receive(std::move(socket), remote, std::chrono::seconds(node_->limits().step_seconds));
  } else {
    Admit(std::move(socket), remote, /*is_proxied=*/false);
  }
}

void PeerPort::Admit(net::Socket socket, const CallerAddress& caller, bool is_proxied) {
  if (!connections_->Admit(std::move(socket), caller, is_proxied)) {
    metrics_.CountRefusedConnection();
  }
}

void PeerPort::Describe(client::DaemonStatus& status) const {
  status.listen = address_;
  for (const auto& range : proxies_) status.trusted_proxies.push_back(range.ToString());
  if (!connections_) return;
  for (std::string& problem : connections_->Problems()) {
    status.problems.push_back(std::move(problem));
  }
}

void PeerPort::Close() {
  listeners_.clear();
  lobby_.reset();
  if (connections_) connections_->CloseAll();
}

}  // namespace pqkx::server
