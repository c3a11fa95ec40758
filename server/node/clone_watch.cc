#include "server/node/clone_watch.h"

#include <utility>

namespace pqkx::server {
namespace {

// Twins take the key from each other this often.
constexpr int kTurnsInALifetime = 8;

// The server closes a connection without calls after five minutes, and the evidence with it.
constexpr std::chrono::minutes kLongestTurn{4};

constexpr std::string_view kPeerIsCloned =
    "two hosts share its identity, and each one's rotation displaces the other's key; on the copy, "
    "remove identity.pem, run `pqkx init`, and add it as a peer of its own";
constexpr std::string_view kThisHostIsCloned =
    "it says that another host has this host's identity, and has displaced our key; on the copy, "
    "remove identity.pem, run `pqkx init`, and pair it again";

}  // namespace

// Eight random bytes, as a protobuf's field 1, so that the payload has room for others.
Bytes NewBootId(Random& random) {
  Bytes id(9, 0x09);
  return random.Fill(std::span(id).subspan(1)) ? id : Bytes();
}

bool CloneWatch::Accepted(const Origin& origin, async::Duration lifetime, async::Time now) {
  const auto& [connection, boot_id] = origin;
  const bool old_connection = connections_.ReturnsTo(connection, lifetime, now);
  const bool old_boot = boot_ids_.ReturnsTo(boot_id, lifetime, now) && !boot_id.empty();
  return (old_connection || old_boot) && std::exchange(peer_cloned_until_, now + lifetime) <= now;
}

std::string_view CloneWatch::Fault(async::Time now) const {
  if (now < peer_cloned_until_) return kPeerIsCloned;
  return this_host_is_cloned(now) ? kThisHostIsCloned : "";
}

async::Duration CloneWatch::Displaced(async::Duration lifetime, async::Time now) {
  const bool known = std::exchange(bob_was_shown_, true) && this_host_is_cloned(now);
  this_host_cloned_until_ = now + lifetime;
  return known ? std::min<async::Duration>(lifetime / kTurnsInALifetime, kLongestTurn)
               : async::Duration();
}

}  // namespace pqkx::server
