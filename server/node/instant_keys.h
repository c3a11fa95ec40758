#pragma once

#include "pqkx/client/daemon_status.h"
#include "server/node/key_store.h"

namespace pqkx::server {

class Peer;

// Makes instant keys for a peer, from this host's tree of the rotation in force.
class InstantKeys {
 public:
  explicit InstantKeys(Peer& peer) : peer_(peer) {}

  void SetTree(std::optional<PlantedTree> planted);
  void PeerMayHaveRestarted() { maybe_restarted_ = true; }
  bool IsReady() const;

  // A key that can be claimed for the lifetime that is asked for, or why there is none.
  Result<Key> Make(const KeyRequest& request);

  // At a replica, Make needs leaves that no other will use.
  bool NeedsLeaves() const { return IsReady() && reserved_ == 0U; }
  void ReserveLeaves(async::Callback<Status> done);

  client::InstantKeyStatus GetStatus() const;

 private:
  Peer& peer_;
  std::optional<KeyTree> tree_;
  async::Time claimable_until_;       // Surely no later than the peer wipes its copy.
  bool maybe_restarted_ = false;      // Since the rotation, so it may have lost that copy.
  std::optional<uint32_t> reserved_;  // At a replica, how many of the next leaves are its own.
  std::vector<async::Callback<Status>> awaiting_leaves_;
  uint64_t made_ = 0;
};

}  // namespace pqkx::server
