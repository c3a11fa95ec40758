// How a LocalStore copies out its keys, when its daemon becomes a replica.
#include "server/store/local_store.h"

namespace pqkx::server {

void LocalStore::BeginHandover(const PeerId& peer, async::Callback<Status> done) {
  Pair* const pair = Find(peer);
  if (!pair || !pair->has_record) return done({});
  if (!std::exchange(pair->handed_over, true)) Save(*pair);
  queue_.Sync(std::move(done));
}

void LocalStore::DropHandedOver() {
  for (auto next = pairs_.begin(); next != pairs_.end();) {
    if (Pair& pair = next++->second; pair.handed_over) Erase(pair);
  }
}

Handover LocalStore::HandOver(const PeerId& peer) const {
  const Pair* const pair = Find(peer);
  if (!pair) return {};
  Handover handover{.used_next = pair->identities.used_next};
  keys_.CopyTo(handover, pair->peer);
  held_.CopyTo(handover, pair->peer);
  return handover;
}

void WaitingKeys::CopyTo(Handover& handover, const StoredPeer& peer) const {
  for (auto at = keys_.lower_bound({peer.name, KeyId()});
       at != keys_.end() && at->first.first == peer.name; ++at) {
    const Entry& entry = at->second.entry;
    handover.keys.emplace_back(at->first.second,
                               Entry{entry.label, entry.secret.Clone(), entry.expires, entry.app,
                                     entry.claimed_by, entry.wiped_at});
  }
}

void HeldTrees::CopyTo(Handover& handover, const StoredPeer& peer) const {
  for (auto at = trees_.lower_bound({peer.name, KeyId()});
       at != trees_.end() && at->first.first == peer.name; ++at) {
    const Held& held = at->second;
    Handover::Tree tree{held.tree_name, held.claim_window, held.expires};
    held.tree.Expose(0, KeyTree::kLeaves, [&](KeyTree::Span span, ByteView top) {
      tree.subtrees.push_back({span, SecretBytes(top)});
    });
    handover.trees.push_back(std::move(tree));
  }
}

}  // namespace pqkx::server
