#pragma once

#include <map>

#include "common/async/clock.h"
#include "pqkx/handshake.h"

namespace pqkx::server {

class Peer;

// How far a rotation is from the IK that its chain began with.
struct ChainPosition {
  uint32_t length = 0;  // 0 for that IK itself.
  async::Time began;
};

// The chains that peers may continue, by the id that their next Offer will name.
using ChainIndex = std::map<Chain::Id, Peer*>;

// Decides whether a pair's next rotation may be chained (docs/protocol.md, "Chained rotations").
//
// It keeps no secret, only the chain's id and what that came from. A change of the secret in force,
// or of either fingerprint, ends it.
class RotationChain {
 public:
  explicit RotationChain(Peer& peer);

  // What to offer, or to answer with. Null means IK.
  std::shared_ptr<const Chain> ForAlice() const;
  std::shared_ptr<const Chain> ForBob() const;

  bool IsOpen(async::Duration margin = {}) const;

  // Whether a chained handshake that is under way may still commit.
  bool Continues(const KeyId& from) const;

  // That of a rotation which is about to commit. `started` matters only under IK.
  ChainPosition PositionOfNext(Pattern pattern, async::Time started) const;

  // A rotation has just come into force. `proved` is the peer's identity that it stands for.
  void Extend(const ChainPosition& position, const Fingerprint& proved);

  // No chain that began before now goes on, even if it comes from another replica.
  void Break();

 private:
  void Forget();

  Peer& peer_;
  std::optional<Chain::Id> id_;
  KeyId secret_;
  Fingerprint ours_;
  Fingerprint theirs_;
  ChainPosition position_;
  async::Time broken_;
};

}  // namespace pqkx::server
