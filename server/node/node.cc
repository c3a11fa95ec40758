#include "server/node/node.h"

#include <algorithm>
#include <utility>

#include "common/config/plain_text.h"
#include "pqkx/text.h"
#include "pqkx/version.h"
#include "server/node/push_sender.h"

namespace pqkx::server {
namespace {

Error Stopping() { return Error(Reason::kUnavailable, "pqkxd is stopping"); }

Error Suspended(std::string_view name, const std::string& why) {
  return Error(Reason::kNotFound, "peer ", Quoted(name), " is suspended: ", why);
}

}  // namespace

Node::Node(const Environment& environment, Identity identity, const config::Limits& limits,
           AllowList allowed)
    : configured_limits_(limits),
      shared_{environment, std::move(identity), limits.ForPeers(0)},
      started_(Now()),
      allowed_(std::make_shared<const AllowList>(std::move(allowed))),
      streams_(environment.executor, shared_.limits, environment.monitor) {
  shared_.push_receiver = &push_receiver_;
}

Node::~Node() { Close(); }

void Node::Allow(AllowList allowed) {
  if (std::ranges::equal(allowed.kems(), allowed_->kems())) return;
  allowed_ = std::make_shared<const AllowList>(std::move(allowed));
  for (const auto& [name, peer] : peers_) WarnIfRefused(*peer);
}

void Node::ChangePeers(const std::vector<std::string>& removed,
                       const std::vector<config::Peer>& files) {
  if (closed_) return;
  for (const std::string& name : removed) {
    Discard(name, /*everywhere=*/true);
    push_receiver_.Remove(name);
  }
  std::vector<config::Peer> changed;
  changed.reserve(files.size());
  for (const config::Peer& file : files) changed.push_back(push_receiver_.InForce(file));
  for (const config::Peer& config : changed) {
    const std::shared_ptr<Peer> old = ServedOrSuspended(config.name);
    if (!old) continue;
    if (!old->CanBecome(config)) Forget(config.name);
    ForgetPublicKeys(old->config(), &config);
    Unindex(old);
  }
  for (size_t i = 0; i < files.size(); ++i) environment().store.KnowFile(files[i], changed[i]);
  for (const config::Peer& config : changed) {
    std::shared_ptr<Peer>& peer = peers_[config.name];
    const bool is_new = !peer;
    if (is_new) {
      const auto before = suspended_.extract(config.name);
      peer = std::make_shared<Peer>(shared_, config, before ? before.mapped().peer.get() : nullptr);
      if (before)
        environment().monitor.Log(Monitor::Level::kInfo, "peer ", config.name, ": resumed");
    }
    peer->Configure(config);
    if (is_new) peer->open_trees.Resume();
    if (is_new) peer->rotating_key.Resume();
    if (is_new) shared_.peer_changes.Tell(config.name);
    for (const Fingerprint& fingerprint : config.Fingerprints())
      by_fingerprint_.emplace(fingerprint, peer);
    WarnIfRefused(*peer);
  }
  // An identity that a file names is that peer's, whatever another has pushed.
  for (const config::Peer& file : files) {
    const std::shared_ptr<Peer>& peer = peers_.at(file.name);
    for (const Fingerprint& fingerprint : file.Fingerprints()) {
      if (peer->config().Accepts(fingerprint)) by_fingerprint_[fingerprint] = peer;
    }
  }
  shared_.limits = configured_limits_.ForPeers(peers_.size() + suspended_.size());
}

void Node::Suspend(const config::Peer& config, std::string why) {
  if (closed_) return;
  const std::string name = config.name;
  std::shared_ptr<Peer> peer = ServedOrSuspended(name);
  const Error error = Suspended(name, why);
  if (!peer) {  // Other replicas may have stored keys for it, which a removal must find.
    const config::Peer last = push_receiver_.WithPushedIdentities(config);
    environment().store.KnowFile(config, last);
    peer = std::make_shared<Peer>(shared_, last, nullptr);
    peer->Configure(last);
    peer->Close(error);
  }
  if (suspended_.insert_or_assign(name, Suspension{peer, std::move(why)}).second) {
    environment().monitor.Log(Monitor::Level::kWarning, error.message());
  }
  NoteTakenAway(peer->config());
  StopServing(name, error);
  if (environment().replicas) return;  // The others may still serve it.
  suspended_.at(name).trees =
      std::make_unique<SuspendedTrees>(environment().executor, environment().store, PeerIdOf(name),
                                       std::chrono::seconds(limits().key_lifetime_seconds));
}

bool Node::HoldsKeysOf(std::string_view name) const {
  const PeerId id = PeerIdOf(name);
  return environment().store.Unclaimed(id) + environment().store.CountTrees(id).held > 0;
}

std::shared_ptr<Peer> Node::ServedOrSuspended(const std::string& name) const {
  if (peers_.contains(name)) return peers_.at(name);
  return IsSuspended(name) ? suspended_.at(name).peer : nullptr;
}

void Node::StopServing(const std::string& name, const Error& why) {
  const auto entry = peers_.extract(name);
  if (!entry) return;
  Unindex(entry.mapped());
  entry.mapped()->Close(why);
  shared_.peer_changes.Tell(name);
}

void Node::Discard(const std::string& name, bool everywhere) {
  const std::shared_ptr<Peer> peer = ServedOrSuspended(name);
  if (!peer) return;
  const bool wipes = everywhere || !environment().replicas;
  environment().monitor.Log(Monitor::Level::kInfo, "peer ", name, ": removed, and its keys ",
                            wipes ? "wiped" : "withheld at this replica");
  suspended_.erase(name);
  NoteTakenAway(peer->config());
  KeyStore& store = environment().store;
  everywhere ? store.Drop(PeerIdOf(name)) : store.Forget(PeerIdOf(name));
  StopServing(name, Error(Reason::kNotFound, "peer ", Quoted(name), " has been removed"));
  ForgetPublicKeys(peer->config(), nullptr);
}

void Node::NoteTakenAway(const config::Peer& config) {
  // This only chooses a message's words, so it may forget rather than grow.
  if (std::cmp_greater_equal(taken_away_.size(), config::kMostPeers)) taken_away_.clear();
  if (std::cmp_greater_equal(names_taken_away_.size(), config::kMostPeers))
    names_taken_away_.clear();
  for (const Fingerprint& fingerprint : config.Fingerprints()) taken_away_.insert(fingerprint);
  names_taken_away_.insert(config.name);
}

// A suspended peer's identity may have gone to another name.
void Node::Unindex(const std::shared_ptr<Peer>& peer) {
  for (const Fingerprint& fingerprint : peer->config().Fingerprints()) {
    const auto found = by_fingerprint_.find(fingerprint);
    if (found != by_fingerprint_.end() && found->second == peer) by_fingerprint_.erase(found);
  }
}

void Node::ForgetPublicKeys(const config::Peer& old, const config::Peer* next) const {
  for (const Fingerprint& fingerprint : old.Fingerprints()) {
    if (!next || !next->Accepts(fingerprint)) environment().public_keys.Forget(fingerprint);
  }
}

void Node::SetIdentity(Identity identity) {
  shared_.identity = std::move(identity);
  environment().monitor.Log(Monitor::Level::kInfo, "this host now has the identity ",
                            shared_.identity.fingerprint().ToHex());
  for (const auto& [name, peer] : peers_) peer->rotation_caller.OwnIdentityChanged();
}

async::Handle Node::Enrol(Applicant applicant, async::Callback<Status> done) {
  if (registrar_) return registrar_(std::move(applicant), std::move(done));
  done(CheckSecret(applicant, nullptr));
  return nullptr;
}

void Node::WarnIfRefused(const Peer& peer) const {
  if (std::ranges::count(allowed_->kems(), &peer.kem()) != 0) return;
  environment().monitor.Log(Monitor::Level::kWarning, "peer ", peer.config().name,
                            ": its calls will be refused until --allow includes ",
                            peer.kem().name());
}

void Node::set_refresh(std::function<void(std::string_view name)> refresh) {
  shared_.refresh = std::move(refresh);
}

void Node::RetryNow() {
  for (const auto& [name, peer] : peers_) peer->rotation_caller.RetryNow();
}

void Node::RotateNow(const std::vector<std::string>& patterns) {
  for (const auto& [name, peer] : peers_) {
    if (!config::MatchesAny(patterns, name)) continue;
    peer->chain.Break();  // The operator may fear that the secret in force was stolen.
    peer->rotating_key.RotateNow();
  }
}

void Node::StoreHasOpened() {
  for (const auto& [name, peer] : peers_) peer->StoreHasOpened();
}

void Node::Close() {
  if (std::exchange(closed_, true)) return;
  set_refresh([](std::string_view) {});
  registrar_ = nullptr;
  push_receiver_.Close();
  if (PushSender* const sender = std::exchange(shared_.push_sender, nullptr)) sender->Close();
  streams_.Close(Stopping());
  by_fingerprint_.clear();
  for (const auto& [name, peer] : std::exchange(peers_, {})) {
    peer->Close(Stopping());
    environment().store.Forget(PeerIdOf(name));
  }
  for (const auto& [name, suspension] : std::exchange(suspended_, {})) {
    environment().store.Forget(PeerIdOf(name));
  }
  shared_.peer_changes.Tell("");
}

Status Node::CheckOpen() const { return closed_ ? Stopping() : Status(); }

Status Node::CheckServing() const {
  PQKX_TRY(CheckOpen());
  return environment().replicas ? environment().replicas->CheckServing() : Status();
}

void Node::ReplicaChanged() {
  for (const auto& [name, peer] : peers_) peer->rotation_caller.ReplicaChanged();
  serving_changes_.Tell("");
}

Result<std::shared_ptr<Peer>> Node::FindPeer(std::string_view name) {
  PQKX_TRY(CheckOpen());
  shared_.refresh(name);
  if (const auto found = peers_.find(name); found != peers_.end()) return found->second;
  if (IsSuspended(name)) return Suspended(name, suspended_.find(name)->second.why);
  if (reload_error_.empty() && names_taken_away_.contains(name)) {
    return Error(Reason::kNotFound, "there is no peer ", Quoted(name), "; it was removed");
  }

  std::vector<std::string_view> names;
  names.reserve(peers_.size());
  for (const auto& [known, peer] : peers_) names.emplace_back(known);
  return Error(Reason::kNotFound, "there is no peer ", Quoted(name),
               reload_error_.empty() ? "; add it with `pqkx peer add`" + Suggestion(name, names)
                                     : "; the last reload failed: " + reload_error_);
}

std::shared_ptr<Peer> Node::FindPeer(const Fingerprint& fingerprint) {
  const auto known = by_fingerprint_.find(fingerprint);
  shared_.refresh(known == by_fingerprint_.end() ? "" : std::string(known->second->config().name));
  return Holder(fingerprint);
}

std::shared_ptr<Peer> Node::Holder(const Fingerprint& fingerprint) const {
  const auto found = by_fingerprint_.find(fingerprint);
  return found == by_fingerprint_.end() ? nullptr : found->second;
}

std::shared_ptr<const Chain> Node::FindChain(const Chain::Id& id) const {
  if (id == Chain::Id()) return std::make_shared<Chain>(Chain::ForMeasuring());
  const auto found = shared_.chains.find(id);
  return found == shared_.chains.end() ? nullptr : found->second->chain.ForBob();
}

client::DaemonStatus Node::GetStatus() {
  shared_.refresh({});
  client::DaemonStatus status{.version = std::string(Version()),
                              .fingerprint = identity().fingerprint().ToHex(),
                              .uptime = Now() - started_,
                              .reload_error = reload_error_};
  for (const Kem* kem : allowed_->kems()) status.schemes.push_back(kem->name());
  status.peers.reserve(peers_.size());
  for (const auto& [name, peer] : peers_) {
    client::PeerStatus& shown = status.peers.emplace_back(peer->GetStatus());
    // The peer chooses these, and one byte that is not UTF-8 would make the whole status
    // unreadable.
    for (std::string* text : {&shown.last_error, &shown.release, &shown.push_reason}) {
      *text = config::Printable(*text);
    }
  }
  for (const auto& [name, suspension] : suspended_) {
    const client::PeerStatus last = suspension.peer->GetStatus();
    status.suspended.push_back({name, last.fingerprint, suspension.why, last.stored_keys});
  }
  if (auto problem = RefusalProblem("streams", limits().streams, streams_.last_refusal(), Now())) {
    status.problems.push_back(*std::move(problem));
  }
  return status;
}

std::optional<std::string> RefusalProblem(std::string_view limit, size_t value, async::Time refused,
                                          async::Time now) {
  constexpr std::chrono::minutes kShownFor{5};
  if (refused < now - kShownFor) return std::nullopt;
  return "limits." + std::string(limit) + " (" + std::to_string(value) + ") turned a caller away " +
         std::to_string((now - refused) / std::chrono::seconds(1)) +
         " s ago; raise it if that was a peer";
}

}  // namespace pqkx::server
