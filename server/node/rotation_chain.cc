#include "server/node/rotation_chain.h"

#include "server/node/peer.h"
#include "server/node/push_receiver.h"
#include "server/node/push_sender.h"

namespace pqkx::server {

RotationChain::RotationChain(Peer& peer) : peer_(peer), broken_(peer.Now()) {}

// She stops a little early, so that the limit does not pass while her Offer is on its way.
std::shared_ptr<const Chain> RotationChain::ForAlice() const {
  if (peer_.shared_.push_receiver->NeedsIk(peer_.config_.name)) return nullptr;
  if (!IsOpen(Rotation::kGrace) || peer_.rotating_key.current()->from_peer) return nullptr;
  return std::make_shared<Chain>(Chain::From(peer_.rotating_key.current()->secret, ours_, theirs_));
}

std::shared_ptr<const Chain> RotationChain::ForBob() const {
  const PushSender* const pushes = peer_.shared_.push_sender;
  if (pushes && pushes->IsPending(peer_)) return nullptr;
  if (!IsOpen() || !peer_.rotating_key.current()->from_peer) return nullptr;
  return std::make_shared<Chain>(Chain::From(peer_.rotating_key.current()->secret, theirs_, ours_));
}

bool RotationChain::IsOpen(async::Duration margin) const {
  const async::Time now = peer_.Now();
  const bool has_room =
      position_.length < Chain::kMostRotations && now + margin < position_.began + Chain::kLongest;
  return id_ && has_room && peer_.rotating_key.Is(secret_) &&
         ours_ == peer_.shared_.identity.fingerprint() && theirs_ == peer_.proved_ &&
         peer_.rotating_key.clones.Fault(now).empty();
}

bool RotationChain::Continues(const KeyId& from) const { return from == secret_ && IsOpen(); }

ChainPosition RotationChain::PositionOfNext(Pattern pattern, async::Time started) const {
  if (pattern != Pattern::kChain) return {0, started};
  return {position_.length + 1, position_.began};
}

void RotationChain::Extend(const ChainPosition& position, const Fingerprint& proved) {
  Forget();
  const Rotation::InForce* key = peer_.rotating_key.current();
  if (!key || !peer_.config_.chain || position.began < broken_) return;
  secret_ = key->secret.id();
  ours_ = peer_.shared_.identity.fingerprint();
  theirs_ = proved;
  id_ = key->from_peer ? Chain::IdOf(key->secret, theirs_, ours_)
                       : Chain::IdOf(key->secret, ours_, theirs_);
  position_ = position;
  if (key->from_peer) peer_.shared_.chains[*id_] = &peer_;
}

void RotationChain::Break() {
  Forget();
  broken_ = peer_.Now();
}

void RotationChain::Forget() {
  if (id_) peer_.shared_.chains.erase(*id_);
  id_.reset();
}

}  // namespace pqkx::server
