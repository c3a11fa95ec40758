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

// A host that can call does so, unless it was told otherwise.
bool InstantKeys::AreWanted() const {
  return peer_.config_.endpoints.empty() || peer_.config_.instant;
}

std::optional<async::Duration> InstantKeys::Lifetime() const {
  if (!AreWanted()) return std::nullopt;
  if (!tree_) return peer_.open_trees.Window();
  const bool should_call = maybe_restarted_ && !peer_.config_.endpoints.empty();
  if (tree_->empty() || !peer_.rotating_key.current() || should_call) return std::nullopt;
  return claimable_until_ - peer_.Now();
}

Result<Key> InstantKeys::Make(const KeyRequest& request) {
  const std::optional<async::Duration> left = Lifetime();
  if (!left) {
    return Error(Reason::kFailedPrecondition, "no rotation with instant keys is in force");
  }
  if (*left < request.lifetime()) {
    return Error(Reason::kFailedPrecondition, "an instant key would last only ",
                 *left / std::chrono::seconds(1), " s, not ", request.lifetime().count());
  }
  InstantKey key = PQKX_TRY(tree_ ? tree_->Make(request.label, request.length)
                                  : peer_.open_trees.Make(request.label, request.length));
  if (tree_ && reserved_) --*reserved_;
  ++made_;
  return Key{key.id, std::move(key.secret), tree_ ? claimable_until_ : peer_.Now() + *left};
}

bool InstantKeys::NeedsLeaves() const {
  return tree_ ? reserved_ == 0U && IsReady() : AreWanted() && peer_.open_trees.NeedsLeaves();
}

void InstantKeys::ReserveLeaves(async::Callback<Status> done) {
  if (!tree_) return peer_.open_trees.ReserveLeaves(std::move(done));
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
  return {Lifetime(), made_, trees.claimed, trees.held};
}

}  // namespace pqkx::server
