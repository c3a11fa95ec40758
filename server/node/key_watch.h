// What an application sees of rotating keys. Each state is worked out when it is asked for, by the
// application's rights at that moment.
#pragma once

#include <set>

#include "server/node/node.h"

namespace pqkx::server {

// A stream that follows rotating keys.
class Watcher : public Stream {
 public:
  virtual void Changed() = 0;
};

// A watch that has been allowed.
struct WatchGrant {
  Node& node;
  Caller caller;
  KeyUse use;
  async::Handle slot;
};

// One label's view of a peer's rotating key. It must not move once it has started.
class KeyWatch {
 public:
  KeyWatch(WatchGrant grant, std::shared_ptr<Peer> peer)
      : grant_(std::move(grant)), peer_(std::move(peer)) {}

  // Tells `watcher` of the state now, and then of each change. The watcher must own this.
  void Start(Watcher& watcher);

  std::optional<Key> Current() const;

 private:
  Status Authorize() const;

  WatchGrant grant_;
  std::shared_ptr<Peer> peer_;
  async::Handle key_changes_;
  async::Handle app_changes_;
};

struct PeerKey {
  std::string peer;
  std::optional<Key> key;
  bool removed = false;
  std::string fingerprint;
};

// The same for every peer that the caller may see and that matches `use.peer`, as they come and go.
// It keeps only names, so a slow reader costs no more than a fast one.
class FleetWatch {
 public:
  explicit FleetWatch(WatchGrant grant) : grant_(std::move(grant)) {}

  void Start(Watcher& watcher);

  // The present state of up to `most` peers that are new or have changed.
  std::vector<PeerKey> TakeChanges(size_t most);
  bool has_changes() const { return !changed_.empty(); }

 private:
  Status Authorize() const;
  bool Sees(const std::string& peer) const;
  void MarkEveryPeer();
  void OnPeerChange(const std::string& peer, Watcher& watcher);
  void OnAppChange(Watcher& watcher);

  WatchGrant grant_;
  std::vector<std::string> allowed_peers_;  // The application's patterns, as last seen.
  std::set<std::string> changed_;
  std::set<std::string> told_;
  std::set<std::string> gone_;  // Told of, and removed since. The name may be another host's now.
  std::string last_taken_;
  async::Handle peer_changes_;
  async::Handle app_changes_;
};

}  // namespace pqkx::server
