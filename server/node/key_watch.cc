#include "server/node/key_watch.h"

#include <algorithm>

#include "pqkx/text.h"

namespace pqkx::server {
namespace {

std::optional<Key> HandOutRotatingKey(const WatchGrant& grant, const Peer& peer) {
  const Rotation::InForce* key = peer.rotating_key.current();
  if (key == nullptr) return std::nullopt;
  const KeyUse& use = grant.use;
  grant.node.audit().Granted(grant.caller, "watch", {peer.config().name, use.label},
                             key->secret.id());
  return Key{key->secret.id(), key->secret.DeriveRotatingKey(use.label, use.key_length()).value(),
             key->expires};
}

void Revoke(const WatchGrant& grant, Watcher& watcher, const Error& why) {
  grant.node.audit().Refused(grant.caller, "watch", grant.use, why);
  watcher.End(why);
}

}  // namespace

void KeyWatch::Start(Watcher& watcher) {
  if (!grant_.caller.app.empty()) {
    app_changes_ = grant_.node.apps().changes().Add([this, &watcher](const auto& app) {
      const Status allowed = app == grant_.caller.app ? Authorize() : Status();
      if (allowed) return;
      watcher.Changed();
      Revoke(grant_, watcher, allowed.error());
    });
  }
  key_changes_ = peer_->rotating_key.changes.Add([this, &watcher](const std::string& /*peer*/) {
    watcher.Changed();
    if (const Status open = peer_->CheckOpen(); !open) watcher.End(open.error());
  });
  watcher.Changed();
}

std::optional<Key> KeyWatch::Current() const {
  return Authorize() ? HandOutRotatingKey(grant_, *peer_) : std::nullopt;
}

Status KeyWatch::Authorize() const {
  return grant_.node.apps().Authorize(grant_.caller, grant_.use.peer, grant_.use.label);
}

void FleetWatch::Start(Watcher& watcher) {
  peer_changes_ = grant_.node.peer_changes().Add(
      [this, &watcher](const std::string& peer) { OnPeerChange(peer, watcher); });
  app_changes_ = grant_.node.apps().changes().Add([this, &watcher](const std::string& app) {
    if (app == grant_.caller.app) OnAppChange(watcher);
  });
  MarkEveryPeer();
  watcher.Changed();
}

// In turn, so that peers which change often cannot keep those with later names waiting.
std::vector<PeerKey> FleetWatch::TakeChanges(size_t most) {
  std::vector<PeerKey> changes;
  std::set<std::string> used_again;
  while (changes.size() < most && has_changes()) {
    const auto next = changed_.upper_bound(last_taken_);
    last_taken_ = changed_.extract(next != changed_.end() ? next : changed_.begin()).value();
    const auto peer = grant_.node.peers().find(last_taken_);
    const bool present = peer != grant_.node.peers().end() && Sees(last_taken_);
    if (gone_.erase(last_taken_) == 0 && present) {
      told_.insert(last_taken_);
      changes.push_back({last_taken_, HandOutRotatingKey(grant_, *peer->second), /*removed=*/false,
                         peer->second->config().fingerprint.ToHex()});
    } else if (told_.erase(last_taken_) > 0) {
      changes.push_back({.peer = last_taken_, .removed = true});
      if (present) used_again.insert(last_taken_);
    }
  }
  changed_.merge(used_again);  // In a later reply, or a newcomer's key would pass for a rotation.
  return changes;
}

// An old pattern is still covered if a new one matches it as text, stars and all.
Status FleetWatch::Authorize() const {
  const AppTable& apps = grant_.node.apps();
  PQKX_TRY(apps.Authorize(grant_.caller, std::nullopt, grant_.use.label));
  const config::App* app = *apps.Find(grant_.caller);
  for (const std::string& pattern : allowed_peers_) {
    if (app->HasPeer(pattern)) continue;
    return Error(Reason::kPermissionDenied, "the application ", Quoted(app->name),
                 " has lost the peers ", Quoted(pattern), "; watch again for the others");
  }
  return {};
}

bool FleetWatch::Sees(const std::string& peer) const {
  return config::Matches(grant_.use.peer, peer) &&
         grant_.node.apps().Authorize(grant_.caller, peer, grant_.use.label);
}

void FleetWatch::MarkEveryPeer() {
  if (const config::App* app = *grant_.node.apps().Find(grant_.caller)) allowed_peers_ = app->peers;
  for (const auto& [name, peer] : grant_.node.peers()) {
    if (!told_.contains(name) && Sees(name)) changed_.insert(name);
  }
}

void FleetWatch::OnPeerChange(const std::string& peer, Watcher& watcher) {
  if (const Status open = grant_.node.CheckOpen(); !open) return watcher.End(open.error());
  if (!told_.contains(peer) && !(grant_.node.peers().contains(peer) && Sees(peer))) {
    changed_.erase(peer);
    return;
  }
  if (!grant_.node.peers().contains(peer)) gone_.insert(peer);
  changed_.insert(peer);
  watcher.Changed();
}

void FleetWatch::OnAppChange(Watcher& watcher) {
  if (const Status allowed = Authorize(); !allowed) {
    changed_.clear();
    gone_.clear();
    peer_changes_.reset();
    app_changes_.reset();
    return Revoke(grant_, watcher, allowed.error());
  }
  MarkEveryPeer();
  if (has_changes()) watcher.Changed();
}

}  // namespace pqkx::server
