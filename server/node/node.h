// One host's rules: who its peers are, and what they and its applications may do. It has no socket,
// file or clock but those of its Environment, and only the executor's thread touches it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "pqkx/config/natural_order.h"
#include "server/node/allow_list.h"
#include "server/node/audit.h"
#include "server/node/enrolment.h"
#include "server/node/peer.h"
#include "server/node/push_receiver.h"

namespace pqkx::server {

class Node {
 public:
  using PeersByName = std::map<std::string, std::shared_ptr<Peer>, config::NaturalOrder>;

  Node(const Environment& environment, Identity identity, const config::Limits& limits,
       AllowList allowed);
  ~Node();

  void Allow(AllowList allowed);

  // Removals come first, and wipe the keys. A suspended peer that is among `files` resumes. A
  // name with a new fingerprint is another host, and inherits no key, unless that was its
  // next_fingerprint.
  void ChangePeers(const std::vector<std::string>& removed, const std::vector<config::Peer>& files);

  // Stops serving that name, and keeps its waiting keys. The fingerprints matter only if the name
  // is new to the node. `why` is a clause, such as "its file is missing".
  void Suspend(const config::Peer& config, std::string why);
  bool IsSuspended(std::string_view name) const { return suspended_.contains(name); }
  bool HoldsKeysOf(std::string_view name) const;

  // Like a removal, but it destroys nothing that other replicas share.
  void Forget(const std::string& name) { Discard(name, /*everywhere=*/false); }

  // `refresh` is called before each use of a peer, with its name if that is known, and may call
  // ChangePeers. So a peer is known once its file is there, and gone once that is.
  void set_refresh(std::function<void(std::string_view name)> refresh);

  // Later handshakes prove this one. Keys are kept.
  void SetIdentity(Identity identity);

  // Without a registrar, no invitation is known.
  void set_registrar(Registrar registrar) { registrar_ = std::move(registrar); }
  [[nodiscard]] async::Handle Enrol(Applicant applicant, async::Callback<Status> done);

  PushReceiver& push_receiver() { return push_receiver_; }
  PushSender* push_sender() const { return shared_.push_sender; }
  void set_push_sender(PushSender* sender) { shared_.push_sender = sender; }

  // Says why a peer may be missing, in the error for an unknown one.
  void set_reload_error(std::string error) { reload_error_ = std::move(error); }

  // Lets each peer whose rotation has failed try again now.
  void RetryNow();

  // RotatingKey::RotateNow, for each peer whose name matches.
  void RotateNow(const std::vector<std::string>& patterns);

  // The store, which could not be read at the start, now has what was on its disk.
  void StoreHasOpened();

  // Wipes the keys and ends every stream.
  void Close();
  Status CheckOpen() const;

  // A replica that is out of step with the others makes no key, and gives none to a claim.
  Status CheckServing() const;

  // Follows a change in that, or in which replica starts rotations.
  void ReplicaChanged();
  Subscribers& serving_changes() { return serving_changes_; }

  Result<std::shared_ptr<Peer>> FindPeer(std::string_view name);
  std::shared_ptr<Peer> FindPeer(const Fingerprint& fingerprint);      // Null if it is unknown.
  std::shared_ptr<Peer> Holder(const Fingerprint& fingerprint) const;  // The same, with no refresh.

  std::shared_ptr<const Chain> FindChain(const Chain::Id& id) const;  // Null if it has ended.

  // Whether an unknown identity was lately a peer's, so that nobody is advised to add it again.
  bool WasTakenAway(const Fingerprint& fingerprint) const {
    return taken_away_.contains(fingerprint);
  }
  void NoteTakenAway(const config::Peer& config);

  // FindPeer does this itself. With no name it applies any change that is known of.
  void RefreshPeers(std::string_view name) const { shared_.refresh(name); }
  const PeersByName& peers() const { return peers_; }
  size_t peer_count() const { return peers_.size(); }
  size_t peers_called() const { return shared_.peers_called; }

  // All but what only the process knows: its addresses, folder and back end.
  client::DaemonStatus GetStatus();

  const Environment& environment() const { return shared_.environment; }
  async::Time Now() const { return environment().executor.Now(); }
  const Identity& identity() const { return shared_.identity; }
  const config::Limits& limits() const { return shared_.limits; }  // For the peers that it has now.
  const std::shared_ptr<const AllowList>& allowed() const { return allowed_; }
  Subscribers& peer_changes() { return shared_.peer_changes; }  // Also told of Close.
  AppTable& apps() { return shared_.apps; }
  Audit& audit() { return audit_; }
  StreamTable& streams() { return streams_; }
  LogThrottle& refusal_log() { return refusal_log_; }

 private:
  struct Suspension {
    std::shared_ptr<Peer> peer;  // Closed.
    std::string why;
    std::unique_ptr<SuspendedTrees> trees = {};
  };

  std::shared_ptr<Peer> ServedOrSuspended(const std::string& name) const;
  void StopServing(const std::string& name, const Error& why);
  void Discard(const std::string& name, bool everywhere);
  void Unindex(const std::shared_ptr<Peer>& peer);
  void ForgetPublicKeys(const config::Peer& old, const config::Peer* next) const;
  void WarnIfRefused(const Peer& peer) const;

  const config::Limits configured_limits_;
  Peer::Shared shared_;
  const async::Time started_;
  std::shared_ptr<const AllowList> allowed_;
  StreamTable streams_;
  Audit audit_{shared_.environment.executor, shared_.apps};
  LogThrottle refusal_log_;
  Registrar registrar_;
  PushReceiver push_receiver_{*this};
  Subscribers serving_changes_;
  std::string reload_error_;
  bool closed_ = false;

  PeersByName peers_;
  std::map<Fingerprint, std::shared_ptr<Peer>> by_fingerprint_;
  std::map<std::string, Suspension, config::NaturalOrder> suspended_;
  std::set<Fingerprint> taken_away_;
  std::set<std::string, std::less<>> names_taken_away_;
};

// What a status says while a limit has lately turned callers away.
std::optional<std::string> RefusalProblem(std::string_view limit, size_t value, async::Time refused,
                                          async::Time now);

}  // namespace pqkx::server
