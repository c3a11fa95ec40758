#include "server/node/clone_watch.h"

#include <algorithm>
#include <utility>

namespace pqkx::server {
namespace {

constexpr size_t kLeftConnectionsRemembered = 8;
constexpr int kNoticesInALifetime = 12;

}  // namespace

void CloneWatch::Accepted(uint64_t connection, uint64_t stream, async::Duration lifetime,
                          async::Time now) {
  if (std::exchange(stream_, stream) == stream) {
    peer_cloned_until_ = async::Time::min();
    return;
  }
  // Once it is known, any change of hands keeps it so: the twins' connections need not last.
  if (std::erase(left_connections_, connection) > 0 || peer_is_cloned(now)) {
    peer_cloned_until_ = now + lifetime;
  }
  if (connection_ != 0 && connection_ != connection) left_connections_.push_back(connection_);
  if (left_connections_.size() > kLeftConnectionsRemembered) {
    left_connections_.erase(left_connections_.begin());
  }
  connection_ = connection;
}

bool CloneWatch::MayTellDisplaced(async::Duration lifetime, async::Time now) {
  if (now - lifetime >= notices_renewed_) {
    notices_renewed_ = now;
    notices_left_ = kNoticesInALifetime;
  }
  return notices_left_ > 0 && notices_left_-- > 0;
}

bool CloneWatch::Displaced() {
  displaced_ = true;
  return !std::exchange(this_host_cloned_, true);
}

void CloneWatch::Rotated() { this_host_cloned_ = std::exchange(displaced_, false); }

}  // namespace pqkx::server
