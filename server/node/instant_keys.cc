#include "server/node/instant_keys.h"

#include <utility>

#include "server/node/peer.h"

namespace pqkx::server {

void InstantKeys::SetTree(std::optional<PlantedTree> planted) {
  if (!planted) return tree_.reset();
  tree_.emplace(std::move(planted->root));
  claimable_until_ = planted->expires;
  maybe_restarted_ = false;
  if (peer_.environment_.replicas) reserved_ = 0;
}

// A host that can call does so, unless it was told otherwise and the peer surely has the tree.
bool InstantKeys::IsReady() const {
  return tree_ && !tree_->empty() && peer_.rotating_key.current() &&
         (peer_.config_.endpoints.empty() || (peer_.config_.instant && !maybe_restarted_));
}

Result<Key> InstantKeys::Make(const KeyRequest& request) {
  if (!IsReady() || reserved_ == 0U) {
    return Error(Reason::kFailedPrecondition, "no rotation with instant keys is in force");
  }
  if (const async::Duration left = claimable_until_ - peer_.Now(); left < request.lifetime()) {
    return Error(Reason::kFailedPrecondition, "an instant key would last only ",
                 left / std::chrono::seconds(1), " s, not ", request.lifetime().count());
  }
  InstantKey key = PQKX_TRY(tree_->Make(request.label, request.length));
  if (reserved_) --*reserved_;
  ++made_;
  return Key{key.id, std::move(key.secret), claimable_until_};
}

void InstantKeys::ReserveLeaves(async::Callback<Status> done) {
  awaiting_leaves_.push_back(std::move(done));
  if (awaiting_leaves_.size() > 1) return;
  const Rotation::InForce& key = *peer_.rotating_key.rotation.in_force();
  peer_.environment_.replicas->Reserve(
      peer_.id_, key.secret.id(), key.expires,
      [this, peer = peer_.shared_from_this(), id = key.secret.id()](const Result<Leaves>& leaves) {
        const bool wanted = tree_ && peer->rotating_key.Is(id);
        if (wanted && leaves) {
          tree_->DropBefore(leaves->first);
          reserved_ = leaves->count;
        }
        const Status outcome = wanted && !leaves ? leaves.error() : Status();
        for (const auto& waiter : std::exchange(awaiting_leaves_, {})) waiter(outcome);
      });
}

client::InstantKeyStatus InstantKeys::GetStatus() const {
  const KeyStore::TreeCounts trees = peer_.environment_.store.CountTrees(peer_.id_);
  return {IsReady() ? std::optional(claimable_until_ - peer_.Now()) : std::nullopt, made_,
          trees.claimed, trees.held, trees.dropped};
}

}  // namespace pqkx::server
