#pragma once

#include "pqkx/config/peers.h"
#include "server/node/key_store.h"

namespace pqkx::server {

// The tree from which this host makes instant keys: that of the rotation in force.
struct OwnTree {
  KeyTree tree;
  async::Time claimable_until;       // Surely no later than the peer wipes its copy.
  bool stream_ended = false;         // That of the rotation, so the peer may have restarted.
  std::optional<uint32_t> reserved;  // At a replica, how many of the next leaves are its own.

  // A host that can call does so, unless it was told otherwise and has no doubt.
  bool IsUsedWith(const config::Peer& peer) const {
    return !tree.empty() && (peer.endpoints.empty() || (peer.instant && !stream_ended));
  }
};

}  // namespace pqkx::server
