#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "pqkx/client/daemon_status.h"
#include "pqkx/config/peers.h"
#include "pqkx/rotation.h"
#include "server/node/app_table.h"
#include "server/node/clone_watch.h"
#include "server/node/environment.h"
#include "server/node/own_tree.h"
#include "server/node/pacer.h"
#include "server/node/stream_table.h"

namespace pqkx::server {

// A stream that follows a peer's rotating key.
class Watcher : public Stream {
 public:
  virtual void Changed() = 0;
};

// All that this host holds for one configured peer. It lives on the executor, in a shared_ptr.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  // What all of a node's peers share.
  struct Shared {
    Environment environment;
    Identity identity;
    config::Limits limits;
    Pacer pacer{environment.executor};
    AppTable apps{limits};
    Subscribers peer_changes;  // A peer has come or gone, or its rotating key has changed.
    size_t peers_called = 0;   // Those with which this host starts rotations.

    // Applies any change to the named peer's file, or with no name any that is known of.
    std::function<void(std::string_view name)> refresh = [](std::string_view) {};
  };

  // A rotation that the peer has confirmed.
  struct Arrival {
    SessionSecret secret;
    TreeRoots roots;
    KeyRequest request;
    async::Time answered;
    Replicas::Revision revision;  // At that time.
    uint64_t connection_id;
    Bytes mark;  // See CloneWatch.
    std::shared_ptr<Stream> stream;
  };

  Peer(Shared& shared, const config::Peer& config);

  // Whether its keys may stay under these settings: they are for the same host, and withdraw no
  // next identity that has been used.
  bool CanBecome(const config::Peer& config) const;

  // Takes over from the same peer as it was before a suspension. Configure follows.
  void Resume(const Peer& suspended);

  // The first settings, or ones that it can become. Keys are kept.
  void Configure(const config::Peer& config);

  // The peer has proved one of its identities; or this host has a new one.
  void Proved(const Fingerprint& fingerprint);
  void OwnIdentityChanged();

  // Stops every handshake, wipes all keys but those in the store, and ends the watchers with `why`.
  void Close(const Error& why);
  Status CheckOpen() const { return closed_ ? *closed_ : Status(); }

  // Asks the peer to keep a key. It must have an endpoint.
  async::Handle CreateKey(const KeyRequest& request, exchange::Limit limit,
                          async::Callback<client::HandshakeReport> done);

  // An instant key that can be claimed for the lifetime that is asked for, or why there is none.
  Result<Key> MakeKey(const KeyRequest& request);

  // It has an endpoint, or instant keys.
  bool CanCreateKeys() const { return !config_.endpoints.empty() || UsableTree() != nullptr; }

  void ClaimKeys(Claim claim, async::Callback<Result<std::vector<Key>>> done);
  void Watch(const std::shared_ptr<Watcher>& watcher);

  // What the peer asks for, in a handshake that it has confirmed.
  void StoreKey(const KeyRequest& request, const SessionSecret& secret,
                async::Callback<Status> done);
  void AcceptRotation(Arrival arrival, async::Callback<Status> done);
  void CountFailure() { ++failures_; }
  void NoteRefusal(const Error& why);  // Status shows it until the next key.

  // A stream on which AcceptRotation succeeded has ended.
  void StreamEnded(const Stream& stream);

  // Cuts a back-off short.
  void RetryNow();

  // What the replicas tell each other. With no rotation, that in force is gone.
  void AdoptRotation(std::optional<SharedRotation> shared, bool from_this_replica);
  void DoubtRotation(std::string error);
  void ReplicaChanged();

  // At a replica, MakeKey needs leaves that no other will use.
  bool NeedsLeaves() const;
  void ReserveLeaves(async::Callback<Status> done);

  // Null if no rotating key is in force.
  const Rotation::InForce* rotating_key() const;

  const config::Peer& config() const { return config_; }
  const Kem& kem() const { return *kem_; }
  client::PeerStatus GetStatus() const;

 private:
  async::Time Now() const { return environment_.executor.Now(); }
  void Log(Monitor::Level level, const auto&... parts) {
    environment_.monitor.Log(level, "peer ", config_.name, ": ", parts...);
  }

  KeyStore::Quota Quota() const;
  const OwnTree* UsableTree() const;
  Status BeforeConfirm(const KeyRequest& request, const Fingerprint& bob, const Alice& alice);
  void HoldConfirm(async::Callback<Status> done);

  // This host's, and then the peer's.
  std::array<std::optional<PlantedTree>, 2> TreesOf(Arrival& arrival) const;
  void SetTree(std::optional<PlantedTree> planted);
  void WatchForClones(uint64_t connection, const Bytes& mark, async::Duration lifetime);
  void MoveRotationTo(const std::shared_ptr<Stream>& stream, async::Duration lifetime);
  void EndRotationStream();

  bool StartsRotations() const;
  void CommitArrival(Arrival arrival, async::Callback<Status> done);
  void CommitOwn(client::HandshakeReport report, async::Duration lifetime, Replicas::Revision seen);
  void ShareDoubt();

  std::unique_ptr<exchange::Initiator> NewInitiator(exchange::Initiator::Options options);
  async::Handle Handshake(exchange::Initiator& initiator, const KeyRequest& request,
                          exchange::Limit limit, async::Callback<client::HandshakeReport> done);

  void Rotate();
  void OnRotationEnd(client::HandshakeReport report);
  Rotation::Timing NextTiming(const client::HandshakeReport& report) const;
  void OnOwnStreamEnd(const Error& error);
  void DoubtTree(bool from_peer);
  void KeyChanged();
  std::string LastError() const;
  std::string Fault() const;

  // Does whatever is due, and sets the timer. Follows every change.
  void Advance();

  Shared& shared_;
  const Environment& environment_;
  const PeerId id_;
  config::Peer config_;
  Fingerprint proved_;                    // Last, or else the first that it was given.
  std::optional<Fingerprint> used_next_;  // Once it has been proved, so that keys may come from it.
  const Kem* kem_ = nullptr;
  std::optional<Error> closed_;
  async::Timer timer_;

  std::unique_ptr<exchange::Initiator> key_initiator_;
  std::string last_error_;
  std::optional<async::Time> last_seen_;
  uint64_t failures_ = 0;

  // Rotation has a connection of its own, so that it never waits behind an application's keys.
  Rotation rotation_;
  std::unique_ptr<exchange::Initiator> rotation_initiator_;
  async::Handle turn_;  // With the Pacer, from when a rotation is due until it has ended.
  async::Handle rotation_call_;
  std::optional<async::Time> failing_since_;
  bool in_step_ = true;  // The next rotation may follow an event that all the peers shared.
  std::weak_ptr<Stream> rotation_stream_;  // The one on which the peer last rotated.
  CloneWatch clones_;

  std::optional<OwnTree> tree_;
  std::optional<PlantedTree> tree_awaiting_done_;
  std::optional<PlantedTree> peers_tree_awaiting_confirm_;
  uint64_t instant_keys_made_ = 0;
  // A peer of a release without instant keys refuses them. The next rotation then asks for none.
  std::string instant_refusal_;
  bool skip_instant_ = false;

  bool rotates_here_ = StartsRotations();
  std::optional<KeyId> committing_;  // This replica's own rotation, which it need not adopt.
  std::string other_replicas_error_;
  std::vector<async::Callback<Status>> awaiting_leaves_;

  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace pqkx::server
