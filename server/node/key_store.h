// Where the keys that peers create wait, until an application claims them or they expire.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/async/executor.h"
#include "pqkx/config/peers.h"
#include "pqkx/key_tree.h"

namespace pqkx::server {

// Tells one peer's keys from another's. Unlike its fingerprint, it outlasts a new identity.
using PeerId = std::array<uint8_t, 32>;

inline PeerId PeerIdOf(std::string_view name) { return Fingerprint::Of(AsBytes(name)).bytes; }

struct PlantedTree {
  TreeRoot root;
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
};

// An operation has taken effect when its callback runs. That is on the executor, either before the
// call returns or later. After kUnavailable it may or may not take effect.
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
    uint64_t dropped = 0;
  };

  virtual ~KeyStore() = default;

  // Comes before any other use of the peer, and after each change of its settings.
  virtual void Know(const config::Peer& /*peer*/) {}

  // Which of its identities the next keys come from.
  virtual void Proved(const PeerId& /*peer*/, const Fingerprint& /*identity*/) {}

  // kResourceExhausted past the quota: it never drops such a key to make room.
  virtual void Put(const PeerId& peer, std::string label, Key key, Quota quota,
                   async::Callback<Status> done) = 0;

  // Keeps the tree from which the peer makes instant keys, for Take. Trees and the leaves that Take
  // passes over count against the quota. Past it, the peer's oldest are dropped, but never its last
  // tree.
  virtual void Plant(const PeerId& peer, PlantedTree tree, Quota quota,
                     async::Callback<Status> done) = 0;

  // kNotFound unless the peer, each id and the label all match, and then every key stays in place.
  virtual void Take(const PeerId& peer, Claim claim,
                    async::Callback<Result<std::vector<Key>>> done) = 0;

  // Stops what is under way for the peer. Its keys stay, and count, until they expire.
  virtual void Suspend(const PeerId& /*peer*/) {}

  // Wipes the peer's keys.
  virtual void Drop(const PeerId& peer) = 0;

  // The same, but keys that other replicas share stay for them, and are only withheld here.
  virtual void Forget(const PeerId& peer) { Drop(peer); }

  virtual size_t Unclaimed(const PeerId& peer) const = 0;
  virtual TreeCounts CountTrees(const PeerId& peer) const = 0;
};

}  // namespace pqkx::server
