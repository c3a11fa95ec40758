// The part of Peer that only a replica uses. A rotation is in force once the replicas have
// committed to it, wherever its handshake ran.
#include <utility>

#include "server/node/peer.h"

namespace pqkx::server {
namespace {

SessionSecret CopyOf(const SessionSecret& secret) {
  SessionSecret::Value value;
  std::ranges::copy(secret.Expose(), value.Expose().begin());
  return SessionSecret(std::move(value));
}

PlantedTree CopyOf(const PlantedTree& tree) {
  PlantedTree copy{{tree.root.rotation}, tree.expires};
  copy.root.secret.Expose() = tree.root.secret.Expose();
  return copy;
}

}  // namespace

bool Peer::StartsRotations() const {
  return environment_.replicas == nullptr || environment_.replicas->starts_rotations();
}

// The last replica to start rotations may have left one half done, so the next begins with its own.
void Peer::ReplicaChanged() {
  if (rotates_here_ == StartsRotations()) return;
  rotates_here_ = !rotates_here_;
  if (rotates_here_) {
    rotation_.StreamEnded(Now());
    in_step_ = true;
  } else {
    rotation_initiator_.reset();
  }
  Advance();
}

void Peer::CommitArrival(Arrival arrival, async::Callback<Status> done) {
  if (const Status allowed = rotation_.MayAccept(); !allowed) return done(allowed);
  const KeyId id = arrival.secret.id();
  const async::Duration lifetime = arrival.request.lifetime();
  auto [own_tree, peers_tree] = TreesOf(arrival);
  auto conclude = [this, self = shared_from_this(), id, lifetime, stream = arrival.stream,
                   done = std::move(done)](const Status& committed) {
    if (!committed) return done(committed);
    if (const auto* key = rotating_key(); key == nullptr || key->secret.id() != id) {
      return done(Error(Reason::kUnavailable, "this host has dropped the rotating key"));
    }
    MoveRotationTo(stream, lifetime);
    done({});
  };
  environment_.replicas->Commit(
      id_,
      {{std::move(arrival.secret), Now(), Now() + lifetime, /*from_peer=*/true, proved_,
        std::move(own_tree), arrival.connection_id, std::move(arrival.mark)},
       std::move(peers_tree),
       Quota(),
       arrival.revision},
      std::move(conclude));
}

// The peer has the new secret already. If the replicas cannot have it, only another rotation helps.
void Peer::CommitOwn(client::HandshakeReport report, async::Duration lifetime,
                     Replicas::Revision seen) {
  SharedRotation rotation{CopyOf(*report.secret), Now(), Now() + lifetime, /*from_peer=*/false,
                          proved_};
  if (tree_awaiting_done_) rotation.own_tree = CopyOf(*tree_awaiting_done_);
  committing_ = report.secret->id();
  auto conclude = [this, self = shared_from_this(),
                   kept = std::make_shared<client::HandshakeReport>(std::move(report))](
                      const Status& committed) {
    committing_.reset();
    if (closed_) return;
    if (!committed) kept->secret = Error(Reason::kUnavailable, committed.error().message());
    OnRotationEnd(std::move(*kept));
  };
  environment_.replicas->Commit(id_, {std::move(rotation), std::nullopt, Quota(), seen},
                                std::move(conclude));
}

void Peer::AdoptRotation(std::optional<SharedRotation> shared, bool from_this_replica) {
  const auto& held = rotation_.in_force();
  if (!shared) {
    if (rotating_key() == nullptr) return;
    rotation_.Adopt(std::nullopt);
    rotation_.StreamEnded(Now());
    tree_.reset();
    EndRotationStream();
  } else {
    const KeyId id = shared->secret.id();
    if (id == committing_ || (held && held->secret.id() == id)) return;
    if (config_.Accepts(shared->proved)) Proved(shared->proved);
    rotation_.Adopt(Rotation::InForce{std::move(shared->secret), shared->since, shared->expires,
                                      shared->from_peer});
    SetTree(std::move(shared->own_tree));
    last_seen_ = std::max(last_seen_.value_or(shared->since), shared->since);
    const async::Duration lifetime = shared->expires - shared->since;
    if (shared->from_peer) WatchForClones(shared->connection, shared->mark, lifetime);
    if (shared->from_peer && !from_this_replica) MoveRotationTo(nullptr, lifetime);
  }
  other_replicas_error_.clear();
  KeyChanged();
  Advance();
}

void Peer::DoubtRotation(std::string error) {
  other_replicas_error_ = std::move(error);
  if (tree_) tree_->stream_ended = true;
  if (const auto* key = rotating_key(); key && key->from_peer) rotation_.StreamEnded(Now());
  Advance();
}

// Without an endpoint no replica would do anything about it.
void Peer::ShareDoubt() {
  if (environment_.replicas == nullptr || closed_ || config_.endpoints.empty()) return;
  environment_.replicas->Doubt(id_, rotation_.last_error());
}

bool Peer::NeedsLeaves() const { return UsableTree() != nullptr && tree_->reserved == 0U; }

void Peer::ReserveLeaves(async::Callback<Status> done) {
  awaiting_leaves_.push_back(std::move(done));
  if (awaiting_leaves_.size() > 1) return;
  const KeyId rotation = rotating_key()->secret.id();
  environment_.replicas->Reserve(
      id_, rotation, rotating_key()->expires,
      [this, self = shared_from_this(), rotation](const Result<Leaves>& leaves) {
        const bool wanted = tree_ && rotation_.in_force()->secret.id() == rotation;
        if (wanted && leaves) {
          tree_->tree.DropBefore(leaves->first);
          tree_->reserved = leaves->count;
        }
        const Status outcome = wanted && !leaves ? leaves.error() : Status();
        for (const auto& waiter : std::exchange(awaiting_leaves_, {})) waiter(outcome);
      });
}

}  // namespace pqkx::server
