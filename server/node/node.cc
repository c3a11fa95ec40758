#include "server/node/node.h"

#include <algorithm>
#include <utility>

#include "pqkx/text.h"
#include "pqkx/version.h"

namespace pqkx::server {
namespace {

Error Stopping() { return Error(Reason::kUnavailable, "pqkxd is stopping"); }

}  // namespace

Node::Node(const Environment& environment, Identity identity, const config::Limits& limits,
           AllowList allowed)
    : configured_limits_(limits),
      shared_{environment, std::move(identity), limits.ForPeers(0)},
      started_(Now()),
      allowed_(std::make_shared<const AllowList>(std::move(allowed))),
      streams_(environment.executor, shared_.limits, environment.monitor) {}

Node::~Node() { Close(); }

void Node::Allow(AllowList allowed) {
  if (std::ranges::equal(allowed.kems(), allowed_->kems())) return;
  allowed_ = std::make_shared<const AllowList>(std::move(allowed));
  for (const auto& [name, peer] : peers_) WarnIfRefused(*peer);
}

void Node::ChangePeers(const std::vector<std::string>& removed,
                       const std::vector<config::Peer>& changed) {
  if (closed_) return;
  for (const std::string& name : removed) Remove(name);
  for (const config::Peer& config : changed) {
    const auto old = peers_.find(config.name);
    if (old == peers_.end()) continue;
    if (old->second->CanBecome(config)) {
      ForgetFingerprints(old->second->config(), &config);
    } else {
      Remove(config.name);
    }
  }
  for (const config::Peer& config : changed) {
    std::shared_ptr<Peer>& peer = peers_[config.name];
    const bool is_new = !peer;
    if (is_new) peer = std::make_shared<Peer>(shared_, config);
    peer->Configure(config);
    if (is_new) shared_.peer_changes.Tell(config.name);
    for (const Fingerprint& fingerprint : config.Fingerprints())
      by_fingerprint_[fingerprint] = peer;
    WarnIfRefused(*peer);
  }
  shared_.limits = configured_limits_.ForPeers(peers_.size());
}

void Node::Remove(const std::string& name) {
  const auto entry = peers_.extract(name);
  if (!entry) return;
  Peer& peer = *entry.mapped();
  ForgetFingerprints(peer.config(), nullptr);
  environment().monitor.Log(Monitor::Level::kInfo, "peer ", name, ": removed, and its keys wiped");
  peer.Close(Error(Reason::kNotFound, "peer ", Quoted(name), " has been removed"));
  shared_.peer_changes.Tell(name);
}

void Node::ForgetFingerprints(const config::Peer& old, const config::Peer* next) {
  for (const Fingerprint& fingerprint : old.Fingerprints()) {
    if (next && next->Accepts(fingerprint)) continue;
    by_fingerprint_.erase(fingerprint);
    environment().public_keys.Forget(fingerprint);
  }
}

void Node::SetIdentity(Identity identity) {
  shared_.identity = std::move(identity);
  environment().monitor.Log(Monitor::Level::kInfo, "this host now has the identity ",
                            shared_.identity.fingerprint().ToHex());
  for (const auto& [name, peer] : peers_) peer->OwnIdentityChanged();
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
                            peer.config().scheme);
}

void Node::set_refresh(std::function<void(std::string_view name)> refresh) {
  shared_.refresh = std::move(refresh);
}

void Node::RetryNow() {
  for (const auto& [name, peer] : peers_) peer->RetryNow();
}

void Node::Close() {
  if (std::exchange(closed_, true)) return;
  set_refresh([](std::string_view) {});
  registrar_ = nullptr;
  streams_.Close(Stopping());
  by_fingerprint_.clear();
  for (const auto& [name, peer] : std::exchange(peers_, {})) peer->Close(Stopping());
  shared_.peer_changes.Tell("");
}

Status Node::CheckOpen() const { return closed_ ? Stopping() : Status(); }

Status Node::CheckServing() const {
  PQKX_TRY(CheckOpen());
  return environment().replicas ? environment().replicas->CheckServing() : Status();
}

void Node::ReplicaChanged() {
  for (const auto& [name, peer] : peers_) peer->ReplicaChanged();
  serving_changes_.Tell("");
}

Result<std::shared_ptr<Peer>> Node::FindPeer(std::string_view name) {
  PQKX_TRY(CheckOpen());
  shared_.refresh(name);
  if (const auto found = peers_.find(name); found != peers_.end()) return found->second;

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
  const auto found = by_fingerprint_.find(fingerprint);
  return found == by_fingerprint_.end() ? nullptr : found->second;
}

client::DaemonStatus Node::GetStatus() {
  shared_.refresh({});
  client::DaemonStatus status{.version = std::string(Version()),
                              .fingerprint = identity().fingerprint().ToHex(),
                              .uptime = Now() - started_,
                              .reload_error = reload_error_};
  for (const Kem* kem : allowed_->kems()) status.schemes.push_back(kem->name());
  status.peers.reserve(peers_.size());
  for (const auto& [name, peer] : peers_) status.peers.push_back(peer->GetStatus());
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
         " s ago; raise it if that was a peer, or else firewall the port";
}

}  // namespace pqkx::server
