#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "server/node/app_table.h"
#include "server/node/instant_keys.h"
#include "server/node/open_trees.h"
#include "server/node/pacer.h"
#include "server/node/rotating_key.h"
#include "server/node/rotation_caller.h"
#include "server/node/rotation_chain.h"

namespace pqkx::server {

class PushReceiver;
class PushSender;

// One configured peer: its settings, its identity, and the keys that take a handshake each. Its
// other keys are its parts' work. It lives on the executor, in a shared_ptr.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  // What all of a node's peers share.
  struct Shared {
    Environment environment;
    Identity identity;
    config::Limits limits;
    Pacer pacer{environment.executor};
    Pacer stream_endings{
        environment.executor};  // Apart, so that they delay no rotation that is due.
    AppTable apps{limits};
    Subscribers peer_changes;  // A peer has come or gone, or its rotating key has changed.
    size_t peers_called = 0;   // Those with which this host starts rotations.
    ChainIndex chains;

    PushReceiver* push_receiver = nullptr;
    PushSender* push_sender = nullptr;  // Null without a registry.

    // Applies any change to the named peer's file, or with no name any that is known of.
    std::function<void(std::string_view name)> refresh = [](std::string_view) {};
  };

  // `suspended` is the same peer as it was before, or null. Configure must follow.
  Peer(Shared& shared, const config::Peer& config, const Peer* suspended);

  // Whether its keys may stay under these settings: they are for the same host, and withdraw no
  // next identity that has been used.
  bool CanBecome(const config::Peer& config) const;

  // The first settings, or ones that it can become. Keys are kept.
  void Configure(const config::Peer& config);

  // Rotates with these at once, on a new connection. Other handshakes keep the settings that it
  // had, and the next Configure ends the trial.
  void Try(const config::Peer& config);

  void Proved(const Fingerprint& fingerprint);
  const Fingerprint& proved() const { return proved_; }

  void StoreHasOpened();  // See Node.

  // Stops every handshake, and wipes all keys but those in the store.
  void Close(const Error& why);
  const Status& CheckOpen() const { return open_; }

  // Asks the peer to keep a key. It must be open, and have an endpoint.
  async::Handle CreateKey(const KeyRequest& request, exchange::Limit limit,
                          async::Callback<client::HandshakeReport> done);
  bool CanCreateKeys() const { return !config_.endpoints.empty() || instant_keys.IsReady(); }
  void ClaimKeys(Claim claim, async::Callback<Result<std::vector<Key>>> done);

  // What the peer asks for, in a handshake that it has confirmed.
  void StoreKey(const KeyRequest& request, const SessionSecret& secret,
                async::Callback<Status> done);
  void CountFailure() { ++failures_; }
  void NoteRefusal(const Error& why);  // Status shows it until the next key.

  const config::Peer& config() const { return config_; }
  const Kem& own_kem() const { return *kem_; }  // Of its settings, and not of a trial.
  const Kem& kem() const;                       // The same, unless it has taken up another.
  client::PeerStatus GetStatus() const;

  // Whether the keys that this host makes outlast a restart of the peer, if that is known.
  std::optional<bool> KeysLast() const {
    return instant_keys.IsReady() ? instant_keys.KeysLast() : store_lasts_;
  }

 private:
  friend class InstantKeys;
  friend class OpenTrees;
  friend class RotatingKey;
  friend class RotationCaller;
  friend class RotationChain;

  async::Time Now() const { return environment_.executor.Now(); }
  void Log(Monitor::Level level, const auto&... parts) {
    environment_.monitor.Log(level, "peer ", config_.name, ": ", parts...);
  }
  void Apply(const config::Peer& config);
  const config::Peer& settled() const { return before_trial_ ? *before_trial_ : config_; }
  KeyStore::Quota Quota() const;
  std::unique_ptr<exchange::Initiator> NewInitiator(const config::Peer& config,
                                                    exchange::Initiator::Options options);
  async::Handle Handshake(exchange::Initiator& initiator, const KeyRequest& request,
                          exchange::Limit limit, async::Callback<client::HandshakeReport> done,
                          std::shared_ptr<const Chain> from = {});

  Shared& shared_;
  const Environment& environment_;
  const PeerId id_;
  config::Peer config_;
  std::unique_ptr<const config::Peer> before_trial_;
  Fingerprint proved_;                    // Last, or else the first that it was given.
  std::optional<Fingerprint> used_next_;  // Once it has been proved, so keys may come from it.
  const Kem* kem_ = nullptr;
  Status open_;

  std::unique_ptr<exchange::Initiator> key_initiator_;
  std::string last_error_;
  std::optional<async::Time> last_seen_;
  uint64_t failures_ = 0;
  std::optional<bool> store_lasts_;  // The peer's, as its last Answer said.

 public:
  const std::shared_ptr<exchange::TrafficMeter> traffic =
      std::make_shared<exchange::TrafficMeter>();
  InstantKeys instant_keys{*this};
  OpenTrees open_trees{*this};
  RotatingKey rotating_key{*this};
  RotationCaller rotation_caller{*this};
  RotationChain chain{*this};
};

}  // namespace pqkx::server
