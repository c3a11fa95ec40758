// A managed host's side of pushes. No push may strand it, so new settings are only on trial until a
// rotation has succeeded with them, on a new connection.
//
// - It rejects settings that are wrong, and rotates to say why.
// - It saves at once those that change only the peer's identities, of which a trial shows nothing.
// - For others it saves "restarted during the trial", and rotates with them. If that succeeds it
//   saves them, and rotates to say so. If a few attempts fail, or its key would run out, it goes
//   back, and rotates to say why.
// - If the peer then has nothing else to offer, it saves the identities of that push alone.
#pragma once

#include <map>

#include "common/config/received_push.h"
#include "pqkx/client/daemon_status.h"
#include "server/node/environment.h"

namespace pqkx::server {

class Node;
class Peer;

// Where they outlast a boot. It is written twice for each push, and so may block.
class PushStore {
 public:
  virtual ~PushStore() = default;
  virtual Result<config::ReceivedPush> Load(const config::Peer& file) = 0;
  virtual Status Save(const std::string& peer, const config::ReceivedPush& push) = 0;

  // Why this host cannot be managed.
  virtual Status CheckLasting() = 0;
};

class PushReceiver {
 public:
  explicit PushReceiver(Node& node) : node_(node) {}

  // Before the first peer. Without one, this host is not managed.
  void set_store(PushStore& store) { store_ = &store; }

  // The settings under which to serve a peer whose file is new, or has changed.
  config::Peer InForce(const config::Peer& file);
  void Remove(const std::string& name);
  void Reread();  // `pqkx peer set` may have voided a value in the store.

  // For a peer that is suspended from the start, whose keys came from the identity that was pushed.
  config::Peer WithPushedIdentities(config::Peer peer) const;
  void Close() { managers_.clear(); }

  // Whether the next rotation tries settings, or has news of them.
  bool NeedsIk(const std::string& name) const;

  // For each rotation that this host starts.
  PeerReport Report(const std::string& name, Pattern pattern);
  void RotationEnded(const Peer& peer, const client::HandshakeReport& outcome);

  void Describe(client::PeerStatus& status) const;

 private:
  struct Trial {
    config::ReceivedPush push;
    async::Time started;
    int failures = 0;
    std::string last_error = "no rotation ended in time";
  };

  struct Manager {
    explicit Manager(async::Executor& executor) : timer(executor) {}

    config::Peer file;
    config::ReceivedPush saved;
    Status usable;  // Whether `saved` can be kept.
    std::optional<Trial> trial;
    std::optional<PushedSettings> offered;  // The last push, until it is kept or answered for.
    async::Timer timer;
    std::optional<PeerReport> sent;          // In the rotation that is under way.
    std::optional<PeerReport> acknowledged;  // In the last that succeeded under IK.
  };

  static PeerReport ReportOf(const Manager& manager);

  void Offer(Manager& manager, const PushedSettings& settings, const Fingerprint& proved,
             async::Duration rotation_took);
  void KeepIdentities(Manager& manager, const PushedSettings& settings, const Fingerprint& proved);
  Status CheckIdentities(const config::Peer& peer) const;
  void CountFailure(Manager& manager, const Error& error);
  void Keep(Manager& manager, config::ReceivedPush push);
  void Reject(Manager& manager, std::string id, std::string_view why);
  void Serve(const Manager& manager);
  void Save(const Manager& manager);
  std::shared_ptr<Peer> PeerOf(const Manager& manager) const;
  void Log(Monitor::Level level, const Manager& manager, std::string_view text) const;

  Node& node_;
  PushStore* store_ = nullptr;
  std::map<std::string, Manager> managers_;  // By the name of each peer with `managed`.
};

}  // namespace pqkx::server
