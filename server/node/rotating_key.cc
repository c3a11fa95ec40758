#include "server/node/rotating_key.h"

#include <algorithm>
#include <utility>

#include "server/node/peer.h"

namespace pqkx::server {
namespace {

// The peer then asks again, and gets a new key or learns that it is no longer known.
Error KeyDropped() { return Error(Reason::kUnavailable, "this host has dropped the rotating key"); }
Error Displaced() { return Error(Reason::kAborted, "another stream has rotated your key"); }

}  // namespace

RotatingKey::RotatingKey(Peer& peer)
    : rotation(peer.shared_.identity.fingerprint(), peer.proved_, peer.Now()),
      peer_(peer),
      timer_(peer.environment_.executor) {}

const Rotation::InForce* RotatingKey::current() const {
  const auto& key = rotation.in_force();
  return key && peer_.Now() < key->expires ? &*key : nullptr;
}

void RotatingKey::Accept(Arrival arrival, const async::Callback<Result<RotationReply>>& done) {
  const async::Time now = peer_.Now();
  const async::Duration lifetime = arrival.request.lifetime();
  peer_.last_seen_ = now;
  if (const Status allowed = rotation.MayAccept(); !allowed) return done(allowed.error());
  const ChainPosition position = peer_.chain.PositionOfNext(arrival.pattern, now);
  if (arrival.pattern == Pattern::kChain) arrival.origin.boot_id = clones.last_boot_id();
  std::optional<PlantedTree> own_tree, peers_tree;
  if (arrival.request.claim_seconds != 0 && !arrival.request.trees) {
    // The peer would make keys from a tree that is left out. This comes before anything changes, so
    // that the two still share the key in force.
    const Status room = peer_.environment_.store.CheckRoomForTree(peer_.id_, peer_.Quota());
    if (!room) return done(room.error());
    own_tree = {std::move(arrival.roots.bob), arrival.answered + arrival.request.tree_lifetime()};
    peers_tree = {std::move(arrival.roots.alice), now + arrival.request.tree_lifetime()};
  }
  const async::Callback<Status> reply =
      peer_.open_trees.OnConfirm(arrival.request, arrival.roots, arrival.answered, done);
  if (Replicas* const replicas = peer_.environment_.replicas) {
    auto conclude = [this, peer = peer_.shared_from_this(), id = arrival.secret.id(),
                     stream = arrival.stream, reply](const Status& committed) {
      if (!committed || !Is(id)) return reply(committed ? KeyDropped() : committed);
      MoveTo(stream, Displaced());
      reply({});
    };
    SharedRotation shared{std::move(arrival.secret), now, now + lifetime, peer_.proved_};
    shared.own_tree = std::move(own_tree);
    shared.from_peer = std::move(arrival.origin);
    if (peer_.config_.chain) shared.chain = position;
    return replicas->Commit(
        peer_.id_, {std::move(shared), std::move(peers_tree), peer_.Quota(), arrival.revision},
        std::move(conclude));
  }
  const Status taken = rotation.Accept(std::move(arrival.secret), lifetime, arrival.answered, now);
  if (!taken) return reply(taken);
  peer_.chain.Extend(position, peer_.proved_);
  WatchForClones(arrival.origin, lifetime);
  MoveTo(arrival.stream, Displaced());
  Changed(std::move(own_tree));
  Advance();

  // A peer that sends a boot id keeps no connection, so it would not hear of a restart.
  std::optional<KeptRotation> kept;
  if (const auto* key = current(); key && !arrival.origin.boot_id.empty()) {
    kept = KeptRotation::Of(key->secret.Expose(), key->since, key->expires);
  }
  // Rotation goes on whether or not that can be written. A tree is synced with it.
  KeyStore& store = peer_.environment_.store;
  store.KeepRotation(peer_.id_, std::move(kept), [reply, last = !peers_tree](const Status&) {
    if (last) reply({});
  });
  if (peers_tree) store.Plant(peer_.id_, *std::move(peers_tree), peer_.Quota(), reply);
}

void RotatingKey::Resume() {
  if (const auto* key = current()) {  // It came while the store was closed, so it is the later.
    std::optional<KeptRotation> later;
    if (key->from_peer && !clones.last_boot_id().empty()) {
      later = KeptRotation::Of(key->secret.Expose(), key->since, key->expires);
    }
    return peer_.environment_.store.KeepRotation(peer_.id_, std::move(later), [](const Status&) {});
  }
  std::optional<KeptRotation> kept = peer_.environment_.store.RotationOf(peer_.id_);
  if (!kept) return;
  rotation.Adopt({{std::move(kept->secret), kept->since, kept->expires, /*from_peer=*/true}});
  Changed(std::nullopt);
  Advance();
}

void RotatingKey::Adopt(std::optional<SharedRotation> shared, bool from_this_replica) {
  if (!shared) {
    if (current() == nullptr) return;
    rotation.Adopt(std::nullopt);
    rotation.StreamEnded(peer_.Now());
    MoveTo(nullptr, KeyDropped());
  } else {
    if (Is(shared->secret.id()) || peer_.rotation_caller.IsCommitting(shared->secret.id())) return;
    if (peer_.config_.Accepts(shared->proved)) peer_.Proved(shared->proved);
    rotation.Adopt(Rotation::InForce{std::move(shared->secret), shared->since, shared->expires,
                                     shared->from_peer.has_value()});
    peer_.last_seen_ = std::max(peer_.last_seen_.value_or(shared->since), shared->since);
    if (shared->chain) peer_.chain.Extend(*shared->chain, shared->proved);
    if (shared->from_peer) WatchForClones(*shared->from_peer, shared->expires - shared->since);
    if (shared->from_peer && !from_this_replica) MoveTo(nullptr, Displaced());
  }
  other_replicas_error.clear();
  Changed(shared ? std::move(shared->own_tree) : std::nullopt);
  Advance();
}

void RotatingKey::WatchForClones(const Origin& origin, async::Duration lifetime) {
  if (clones.Accepted(origin, lifetime, peer_.Now())) {
    peer_.Log(Monitor::Level::kWarning, clones.Fault(peer_.Now()));
  }
}

void RotatingKey::MoveTo(const std::shared_ptr<Stream>& stream, const Error& why) {
  const auto last = std::exchange(stream_, stream).lock();
  if (last && last != stream) last->End(why);
}

void RotatingKey::StreamEnded(const Stream& stream) {
  if (stream_.lock().get() != &stream) return;
  stream_.reset();
  NoteEndOfStream(/*from_peer=*/true);
  TellMaybeRestarted();
  rotation.StreamEnded(peer_.Now());
  Advance();
}

void RotatingKey::RotateNow() {
  if (rotation.role() == Role::kInitiator) {
    rotation.StreamEnded(peer_.Now());
    return Advance();
  }
  if (stream_.expired()) return;
  ending_stream_ = peer_.shared_.stream_endings.Enqueue([this] {
    const std::shared_ptr<Stream> stream = stream_.lock();
    if (stream) stream->EndWhenIdle(Error(Reason::kUnavailable, "this host asks for a rotation"));
  });
}

void RotatingKey::NoteEndOfStream(bool from_peer) {
  if (current() && current()->from_peer == from_peer) peer_.instant_keys.PeerMayHaveRestarted();
}

void RotatingKey::HearMaybeRestarted(std::string error) {
  other_replicas_error = std::move(error);
  peer_.instant_keys.PeerMayHaveRestarted();
  if (current() && current()->from_peer) rotation.StreamEnded(peer_.Now());
  Advance();
}

// Without an endpoint no replica would do anything about it.
void RotatingKey::TellMaybeRestarted() const {
  if (!peer_.environment_.replicas || !peer_.open_ || peer_.config_.endpoints.empty()) return;
  peer_.environment_.replicas->TellMaybeRestarted(peer_.id_, rotation.last_error());
}

void RotatingKey::Changed(std::optional<PlantedTree> own_tree) {
  peer_.instant_keys.SetTree(std::move(own_tree));
  if (const auto* key = current()) {
    peer_.Log(Monitor::Level::kDebug, "rotated to key ", key->secret.id().ToHex());
    peer_.last_error_.clear();
    if (!key->from_peer) peer_.environment_.store.KeepRotation(peer_.id_, {}, [](const Status&) {});
  }
  changes.Tell(peer_.config_.name);
  peer_.shared_.peer_changes.Tell(peer_.config_.name);
}

void RotatingKey::Advance() {
  if (!peer_.open_) return;
  if (rotation.Expire(peer_.Now())) {
    peer_.Log(Monitor::Level::kWarning, "the rotating key has expired");
    Changed(std::nullopt);
  }
  const async::Time expiry = rotation.in_force() ? rotation.in_force()->expires : async::kNever;
  timer_.Set(peer_.rotation_caller.StartIfDue() ? expiry : rotation.NextWake(),
             [this] { Advance(); });
}

void RotatingKey::Close() {
  ending_stream_.reset();
  timer_.Cancel();
  rotation.Adopt(std::nullopt);
  peer_.instant_keys.SetTree(std::nullopt);
  MoveTo(nullptr, KeyDropped());
  changes.Tell(peer_.config_.name);
}

}  // namespace pqkx::server
