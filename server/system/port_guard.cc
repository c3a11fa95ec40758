#include "server/system/port_guard.h"

#include <spdlog/spdlog.h>

#include "server/node/node.h"
#include "server/system/process.h"

namespace pqkx::server {

void PortGuard::SetLimits(const config::Limits& limits) {
  // Callers on the network must leave descriptors for applications, peers and the daemon's files.
  const size_t descriptors = DescriptorLimit();
  const size_t most = descriptors - std::min<size_t>(descriptors / 2, 4096);
  const size_t wanted = limits.connections;
  capacity_ = std::min(wanted, most);
  if (!short_of_descriptors_.exchange(most < wanted) && most < wanted) {
    spdlog::warn("taking at most {} connections, for `ulimit -n` is {}; limits.connections is {}",
                 most, descriptors, wanted);
  }
  memory_mib_ = limits.memory_mib;

  // gRPC asks a caller to leave at the age, give or take a tenth. Its calls get a step more.
  longest_age_ = async::Duration(std::chrono::seconds(limits.connection_age_seconds)) / 10 * 11 +
                 std::chrono::seconds(limits.step_seconds);
}

std::optional<std::string> PortGuard::Problem(async::Time now) const {
  return RefusalProblem(
      short_of_descriptors_ ? "connections, as lowered by `ulimit -n`" : "connections", capacity_,
      connections_.last_refusal(), now);
}

bool PortGuard::Admit(int fd, const CallerAddress& caller) {
  const async::Time now = reactor_.Now();
  if (connections_.Admit(fd, caller, capacity_, now)) {
    if (!age_timer_.is_set()) age_timer_.Set(now + longest_age_.load(), [this] { ResetAged(); });
    return true;
  }
  metrics_.CountRefusedConnection();
  if (log_.Allow(now)) {
    spdlog::warn("{}: refused a connection: {} are open, which is limits.connections", caller.host,
                 capacity_.load());
  }
  return false;
}

void PortGuard::ResetAged() {
  const async::Time next = connections_.ResetAged(longest_age_, reactor_.Now());
  if (next != async::kNever) age_timer_.Set(next, [this] { ResetAged(); });
}

}  // namespace pqkx::server
