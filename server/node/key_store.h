// Where the keys that peers create wait, until an application claims them or they expire, and where
// this host keeps the trees from which it makes its own.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/async/executor.h"
#include "pqkx/config/peers.h"
#include "server/node/pair_trees.h"

namespace pqkx::server {

// Tells one peer's keys from another's. Unlike its fingerprint, it outlasts a new identity.
using PeerId = std::array<uint8_t, 32>;

inline PeerId PeerIdOf(std::string_view name) { return Fingerprint::Of(AsBytes(name)).bytes; }

struct PlantedTree {
  TreeRoot root;
  async::Time expires;
};

// The rotating key of a peer that would not hear of this host's restart.
struct KeptRotation {
  static KeptRotation Of(ByteView secret, async::Time since, async::Time expires) {
    SessionSecret::Value value;
    std::copy_n(secret.begin(), std::min(secret.size(), sizeof value), value.Expose().begin());
    return {SessionSecret(std::move(value)), since, expires};
  }

  SessionSecret secret;
  async::Time since;
  async::Time expires;
};

struct Key {
  KeyId id;
  SecretBytes secret;
  async::Time expires;
};

// Where there are applications, each limit on stored keys is split into equal parts.
struct Share {
  size_t Of(size_t limit) const { return std::max<size_t>(limit / parts, 1); }

  std::string app;  // Empty for the keys that are no application's.
  size_t parts = 1;
};

struct Claim {
  std::vector<KeyId> ids;  // No two are equal.
  std::string label;
  std::string request_id;  // If not empty, the claim can be repeated for a while.
  Share share;
  bool keep = false;       // It spends nothing, and `request_id` is ignored.
  size_t limit = 1 << 24;  // The host's limits.keys.
};

// A few small secrets that outlast the process, for a replica.
class Notes {
 public:
  virtual ~Notes() = default;

  // Empty if there is none. It is valid until the next KeepNote.
  virtual ByteView FindNote(std::string_view name) const = 0;

  // Overwrites the last of that name. An empty one leaves none. `done` is as for a KeyStore.
  virtual void KeepNote(std::string name, SecretBytes note, async::Callback<Status> done) = 0;
};

// An operation has taken effect when its callback runs, and durably if the store lasts. That is on
// the executor, either before the call returns or later. After kUnavailable it may or may not take
// effect.
class KeyStore {
 public:
  static constexpr std::chrono::seconds kRepeatWindow{30};

  struct Quota {
    size_t per_peer;  // Of unclaimed keys.
    size_t in_all;    // Counts those kept for a repeated claim too.
    Share share;
  };

  struct TreeCounts {
    size_t held = 0;
    uint64_t claimed = 0;
  };

  virtual ~KeyStore() = default;

  // Whether what it holds outlasts a power cut.
  virtual bool lasts() const { return false; }

  // Why it is refusing whatever needs a write, if it is.
  virtual Status CheckHealth() const { return {}; }

  // Comes before any other use of the peer, and after each change of its settings.
  virtual void Know(const config::Peer& /*peer*/) {}

  // Comes before Know whenever the peer's file has been read. `in_force` is that with any push.
  virtual void KnowFile(const config::Peer& /*file*/, const config::Peer& /*in_force*/) {}

  // Which of its identities the next keys come from.
  virtual void Proved(const PeerId& /*peer*/, const Fingerprint& /*identity*/) {}

  // kResourceExhausted past the quota: it never drops such a key to make room.
  virtual void Put(const PeerId& peer, std::string label, Key key, Quota quota,
                   async::Callback<Status> done) = 0;

  // kResourceExhausted past the quota, unless the peer has no tree. Health then shows the refusal.
  virtual Status CheckRoomForTree(const PeerId& peer, const Quota& quota) = 0;

  // Keeps the tree from which the peer makes instant keys, for Take, if there is room.
  virtual void Plant(const PeerId& peer, PlantedTree tree, Quota quota,
                     async::Callback<Status> done) = 0;

  // Only what is durable, since the peer is told it. A store that does not last has no open trees.
  virtual PairTrees OpenTrees(const PeerId& peer) const = 0;
  virtual void ChangeTrees(const PeerId& peer, TreeChange change, Quota quota,
                           async::Callback<Status> done) = 0;

  // Hands over up to `count` more leaves of an own tree, and wipes its own copy of them. It fails
  // unless the tree is in use, and has leaves left.
  virtual void Reserve(const PeerId& peer, const TreeName& tree, uint32_t count,
                       async::Callback<Result<LeafBlock>> done) = 0;

  // Replaces the last, or with none wipes it.
  virtual void KeepRotation(const PeerId& /*peer*/, std::optional<KeptRotation>&& /*rotation*/,
                            const async::Callback<Status>& done) {
    done({});
  }
  virtual std::optional<KeptRotation> RotationOf(const PeerId& /*peer*/) const { return {}; }

  // kNotFound unless the peer, each id and the label all match, and then every key stays in place.
  virtual void Take(const PeerId& peer, Claim claim,
                    async::Callback<Result<std::vector<Key>>> done) = 0;

  // Stops what is under way for the peer. Its keys stay, and count, until they expire.
  virtual void Suspend(const PeerId& /*peer*/) {}

  // Wipes the peer's keys.
  virtual void Drop(const PeerId& peer) = 0;

  // The same, but keys that other replicas share stay for them, and are only withheld here. Those
  // that were withheld already stay too.
  virtual void Forget(const PeerId& peer) { Drop(peer); }

  virtual size_t Unclaimed(const PeerId& peer) const = 0;
  virtual TreeCounts CountTrees(const PeerId& peer) const = 0;
};

}  // namespace pqkx::server
