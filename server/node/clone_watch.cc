#include "server/node/clone_watch.h"

#include <utility>

namespace pqkx::server {
namespace {

// Twins take the key from each other this often, each time with a notice.
constexpr int kTurnsInALifetime = 8;
constexpr int kNoticesInALifetime = 2 * kTurnsInALifetime;

// The server closes a connection without calls after five minutes, and the evidence with it.
constexpr std::chrono::minutes kLongestTurn{4};

}  // namespace

void CloneWatch::Accepted(uint64_t connection, const Bytes& mark, async::Duration lifetime,
                          async::Time now) {
  const bool old_connection = connections_.ReturnsTo(connection, lifetime, now);
  const bool old_mark = marks_.ReturnsTo(mark, lifetime, now) && !mark.empty();
  if (old_connection || old_mark) peer_cloned_until_ = now + lifetime;
}

bool CloneWatch::MayTellDisplaced(async::Duration lifetime, async::Time now) {
  if (now - std::min<async::Duration>(lifetime, kTurnsInALifetime * kLongestTurn) >=
      notices_renewed_) {
    notices_renewed_ = now;
    notices_left_ = kNoticesInALifetime;
  }
  if (notices_left_ == 0) return false;
  --notices_left_;
  return true;
}

async::Duration CloneWatch::Displaced(async::Duration lifetime, async::Time now) {
  const bool known = std::exchange(bob_was_shown_, true) && this_host_is_cloned(now);
  this_host_cloned_until_ = now + lifetime;
  return known ? std::min<async::Duration>(lifetime / kTurnsInALifetime, kLongestTurn)
               : async::Duration();
}

}  // namespace pqkx::server
