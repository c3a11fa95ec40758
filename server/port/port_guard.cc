#include "server/port/port_guard.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "server/node/node.h"
#include "server/system/process.h"

namespace pqkx::server {
namespace {

// Callers on the network must leave descriptors for applications, peers and the daemon's files.
size_t SpareDescriptors() { return std::min<size_t>(DescriptorLimit() / 2, 4096); }

}  // namespace

PortGuard::PortGuard(net::Reactor& reactor, Metrics& metrics)
    : reactor_(reactor),
      metrics_(metrics),
      lobby_(reactor, metrics, SpareDescriptors() / 4),
      age_timer_(reactor) {}

std::vector<std::string> PortGuard::TrustedProxies() const {
  std::vector<std::string> texts(proxies_.size());
  std::ranges::transform(proxies_, texts.begin(), &config::AddressRange::ToString);
  return texts;
}

void PortGuard::SetLimits(const config::Limits& limits) {
  const size_t descriptors = DescriptorLimit();
  const size_t most = descriptors - SpareDescriptors();
  const size_t wanted = limits.connections;
  capacity_ = std::min(wanted, most);
  if (!short_of_descriptors_.exchange(most < wanted) && most < wanted) {
    spdlog::warn("taking at most {} connections, for `ulimit -n` is {}; limits.connections is {}",
                 most, descriptors, wanted);
  }
  memory_mib_ = limits.memory_mib;
  step_ = std::chrono::seconds(limits.step_seconds);

  // gRPC asks a caller to leave at the age, give or take a tenth. Its calls get a step more.
  longest_age_ =
      async::Duration(std::chrono::seconds(limits.connection_age_seconds)) / 10 * 11 + step_.load();
}

std::optional<std::string> PortGuard::Problem(async::Time now) const {
  const async::Time cut = connections_.last_cut_for_memory();
  if (cut > connections_.last_refusal()) return RefusalProblem("memory_mib", memory_mib_, cut, now);
  return RefusalProblem(
      short_of_descriptors_ ? "connections, as lowered by `ulimit -n`" : "connections", capacity_,
      connections_.last_refusal(), now);
}

void PortGuard::Receive(int fd, const CallerAddress& remote, async::Callback<int> serve) {
  const auto admit = [this, remote, serve = std::move(serve)](
                         int socket, const std::optional<Proxied>& proxied) {
    Admit(socket, remote, proxied) ? serve(socket) : void(close(socket));
  };
  const auto has_remote = [&](const auto& range) { return range.Contains(remote.host); };
  if (proxies_.empty()) return admit(fd, std::nullopt);

  const bool trusted = std::ranges::any_of(proxies_, has_remote);
  lobby_.Receive(fd, remote, trusted, step_, [=](int socket, const net::ProxyHeader& header) {
    if (!trusted) return admit(socket, std::nullopt);
    const std::string caller = header.caller();
    admit(socket, Proxied{caller.empty() ? remote : CallerAddress::Of(caller, 0), header.size()});
  });
}

bool PortGuard::Admit(int fd, const CallerAddress& remote, const std::optional<Proxied>& proxied) {
  const async::Time now = reactor_.Now();
  if (connections_.Admit(fd, remote, capacity_, now, proxied)) {
    if (!age_timer_.is_set()) age_timer_.Set(now + longest_age_.load(), [this] { ResetAged(); });
    return true;
  }
  metrics_.CountRefusedConnection();
  if (log_.Allow(now)) {
    spdlog::warn("{}: refused a connection: {} are open, which is limits.connections",
                 (proxied ? proxied->caller : remote).host, capacity_.load());
  }
  return false;
}

void PortGuard::ResetAged() {
  const async::Time next = connections_.ResetAged(longest_age_, reactor_.Now());
  if (next != async::kNever) age_timer_.Set(next, [this] { ResetAged(); });
}

}  // namespace pqkx::server
