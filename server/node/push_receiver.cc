#include "server/node/push_receiver.h"

#include <utility>

#include "pqkx/version.h"
#include "server/node/node.h"

namespace pqkx::server {
namespace {

constexpr int kAttemptsInATrial = 3;

// An address that refuses connections uses up the attempts at once, though its daemon may only be
// restarting.
constexpr std::chrono::seconds kShortestWaitForAnAddress{10};

// A trial also ends halfway through the key's life, unless the link needs longer than that for this
// many of its last rotation: one that has to connect takes twice as long, and one may fail.
constexpr int kRotationsInATrial = 4;

}  // namespace

config::Peer PushReceiver::InForce(const config::Peer& file) {
  if (!file.managed) {
    if (managers_.contains(file.name)) Remove(file.name);
    return file;
  }
  const auto [entry, is_new] = managers_.try_emplace(file.name, node_.environment().executor);
  Manager& manager = entry->second;
  if (std::exchange(manager.file, file) != file) manager.offered.reset();
  if (is_new) {
    manager.usable = store_ && !node_.environment().replicas
                         ? store_->CheckLasting()
                         : Error(Reason::kFailedPrecondition, "it is a replica");
    const auto loaded = store_ ? store_->Load(file) : config::ReceivedPush();
    if (loaded) manager.saved = *loaded;
    if (!loaded) manager.usable = loaded.error();
    if (!manager.usable) {
      Log(Monitor::Level::kWarning, manager,
          "this host takes no pushes: " + manager.usable.error().message());
    }
  }
  const config::ReceivedPush before = manager.saved;
  manager.saved.Follow(file);
  // The trial was of the earlier file. The peer offers its push again at the next rotation.
  const bool was_on_trial = std::exchange(manager.trial, std::nullopt).has_value();
  if (was_on_trial) {
    manager.timer.Cancel();
    manager.acknowledged.reset();
  }
  if (was_on_trial || manager.saved != before) Save(manager);
  if (!is_new && ReportOf(manager) != manager.acknowledged && !manager.timer.is_set()) {
    manager.timer.Set(node_.Now(), [this, &manager] {
      if (const auto peer = PeerOf(manager)) peer->rotation_caller.RotateSoon();
    });
  }
  return manager.saved.Over(file);
}

config::Peer PushReceiver::WithPushedIdentities(config::Peer peer) const {
  config::Peer file = peer;
  file.managed = true;  // What is remembered of a missing file does not say.
  const auto push = store_ ? store_->Load(file) : config::ReceivedPush();
  const config::Peer in_force = push ? push->Over(file) : file;
  peer.fingerprint = in_force.fingerprint;
  peer.next_fingerprint = in_force.next_fingerprint;
  return peer;
}

void PushReceiver::Remove(const std::string& name) {
  const auto found = managers_.find(name);
  if (found == managers_.end()) return;
  found->second.saved = {};
  Save(found->second);
  managers_.erase(found);
}

void PushReceiver::Reread() {
  for (auto& [name, manager] : managers_) {
    if (!manager.usable) continue;
    const Result<config::ReceivedPush> loaded = store_->Load(manager.file);
    if (!loaded || loaded->covered.empty() || loaded->values == manager.saved.values) continue;
    manager.saved = *loaded;
    if (manager.trial) manager.saved.reason = "its owner changed its settings during the trial";
    Serve(manager);
  }
}

PeerReport PushReceiver::ReportOf(const Manager& manager) {
  if (!manager.usable) return {.reason = config::PlainReason(manager.usable.error().message())};
  const config::ReceivedPush& saved = manager.saved;
  PeerReport report{.managed = true,
                    .settings = config::ParsePushId(saved.id),
                    .rejected = config::ParsePushId(saved.rejected),
                    .reason = saved.reason};
  if (manager.trial) report.trying = config::ParsePushId(manager.trial->push.id);
  if (report.rejected || saved.overridden.empty()) return report;
  std::string keys;
  for (const auto& [key, value] : saved.overridden) keys += (keys.empty() ? "" : ", ") + key;
  report.rejected = report.settings;
  report.reason = "its own file has changed since, and overrides the pushed " + keys;
  return report;
}

bool PushReceiver::NeedsIk(const std::string& name) const {
  const auto found = managers_.find(name);
  if (found == managers_.end()) return false;
  return found->second.trial || ReportOf(found->second) != found->second.acknowledged;
}

PeerReport PushReceiver::Report(const std::string& name, Pattern pattern) {
  PeerReport report;
  if (const auto found = managers_.find(name); found != managers_.end()) {
    Manager& manager = found->second;
    manager.sent = report = ReportOf(manager);
  }
  if (pattern == Pattern::kIK) report.version = Version();
  return report;
}

// It acts in a job of its own, since that changes the peer, which is at work.
void PushReceiver::RotationEnded(const Peer& peer, const client::HandshakeReport& outcome) {
  const auto found = managers_.find(peer.config().name);
  if (found == managers_.end()) return;
  Manager& manager = found->second;
  const std::optional<PeerReport> sent = std::exchange(manager.sent, std::nullopt);
  if (!outcome.secret) {
    const Error& error = outcome.secret.error();
    if (manager.trial && error.reason() != Reason::kCancelled) CountFailure(manager, error);
    return;
  }
  if (outcome.pattern != Pattern::kIK || !sent) return;
  manager.acknowledged = sent;
  const std::optional<PushedSettings>& offered = outcome.reply.settings;
  if (manager.trial) {
    if (sent->trying == config::ParsePushId(manager.trial->push.id)) {
      manager.timer.Set(node_.Now(), [this, &manager] { Keep(manager, manager.trial->push); });
    }
  } else if (offered && manager.usable && offered->id != sent->settings &&
             offered->id != sent->rejected) {
    manager.timer.Set(node_.Now(), [this, &manager, settings = *offered, proved = peer.proved(),
                                    took = outcome.times.connect + outcome.times.to_done()] {
      Offer(manager, settings, proved, took);
    });
  } else if (manager.offered && manager.offered->id == sent->rejected) {
    manager.timer.Set(node_.Now(), [this, &manager, proved = peer.proved(),
                                    settings = *std::exchange(manager.offered, std::nullopt)] {
      KeepIdentities(manager, settings, proved);
    });
  }
}

void PushReceiver::Offer(Manager& manager, const PushedSettings& settings,
                         const Fingerprint& proved, async::Duration rotation_took) {
  const std::shared_ptr<Peer> peer = PeerOf(manager);
  if (!peer || !peer->rotating_key.current()) return;
  manager.offered = settings;
  const std::string id = config::PushIdText(settings.id);
  const Result<config::ReceivedPush> push =
      manager.saved.With(id, settings.toml, manager.file, proved);
  if (!push) return Reject(manager, id, push.error().message());
  config::Peer tried = push->Over(manager.file);
  if (const Status own = CheckIdentities(tried); !own) {
    return Reject(manager, id, own.error().message());
  }
  // Dropping an identity cannot be undone, so a trial leaves them as they are.
  tried.fingerprint = peer->config().fingerprint;
  tried.next_fingerprint = peer->config().next_fingerprint;
  if (tried == peer->config()) return Keep(manager, *push);

  config::ReceivedPush after_a_restart = manager.saved;
  after_a_restart.rejected = id;
  after_a_restart.reason = "it restarted during the trial";
  if (const Status saved = store_->Save(manager.file.name, after_a_restart); !saved) {
    return Reject(manager, id, saved.error().message());
  }

  Log(Monitor::Level::kInfo, manager, "trying its push: " + config::ValuesLine(push->values));
  const async::Time now = node_.Now();
  manager.trial = Trial{*push, now};
  const async::Duration longest = std::max((peer->rotating_key.current()->expires - now) / 2,
                                           kRotationsInATrial * rotation_took);
  manager.timer.Set(now + longest, [this, &manager] {
    Reject(manager, manager.trial->push.id, std::string(manager.trial->last_error));
  });
  peer->Try(tried);
}

// A peer that has no earlier push to return to repeats the bad value in each, and could never
// change its identity. It learns only from the id that a next one is known, even if that is no
// news.
void PushReceiver::KeepIdentities(Manager& manager, const PushedSettings& settings,
                                  const Fingerprint& proved) {
  Result<config::ReceivedPush> push = manager.saved.WithIdentitiesOf(
      config::PushIdText(settings.id), settings.toml, manager.file, proved);
  if (!push) return;
  const config::Peer after = push->Over(manager.file);
  if (!after.next_fingerprint && after == manager.saved.Over(manager.file)) return;
  if (!CheckIdentities(after) || !store_->Save(manager.file.name, *push)) return;
  manager.saved = *std::move(push);
  Log(Monitor::Level::kInfo, manager, "took up only the identities of its push");
  Serve(manager);
}

Status PushReceiver::CheckIdentities(const config::Peer& peer) const {
  for (const Fingerprint& identity : peer.Fingerprints()) {
    const std::shared_ptr<Peer> holder = node_.Holder(identity);
    if (identity == node_.identity().fingerprint() ||
        (holder && holder->config().name != peer.name)) {
      return Error(Reason::kAlreadyExists, "it knows ", identity.ToHex(), " as another host");
    }
  }
  return {};
}

void PushReceiver::CountFailure(Manager& manager, const Error& error) {
  Trial& trial = *manager.trial;
  trial.last_error = error.message();
  const bool may_be_restarting = error.reason() == Reason::kUnavailable &&
                                 node_.Now() - trial.started < kShortestWaitForAnAddress;
  if (++trial.failures < kAttemptsInATrial || may_be_restarting) return;
  manager.timer.Set(node_.Now(), [this, &manager, id = trial.push.id, why = trial.last_error] {
    Reject(manager, id, why);
  });
}

void PushReceiver::Keep(Manager& manager, config::ReceivedPush push) {
  if (const Status saved = store_->Save(manager.file.name, push); !saved) {
    return Reject(manager, push.id, saved.error().message());
  }
  manager.saved = std::move(push);
  manager.offered.reset();
  manager.trial.reset();
  Log(Monitor::Level::kInfo, manager, "took up its push");
  Serve(manager);
}

void PushReceiver::Reject(Manager& manager, std::string id, std::string_view why) {
  manager.saved.rejected = std::move(id);
  manager.saved.reason = config::PlainReason(why);
  manager.trial.reset();
  Save(manager);
  Log(Monitor::Level::kWarning, manager, "rejected its push: " + manager.saved.reason);
  Serve(manager);
}

// InForce gives the node the saved settings, and starts the rotation that reports them.
void PushReceiver::Serve(const Manager& manager) {
  if (PeerOf(manager)) node_.ChangePeers({}, {manager.file});
}

// If this fails, a restart finds an earlier state, which was sound too.
void PushReceiver::Save(const Manager& manager) {
  const Status saved = store_ ? store_->Save(manager.file.name, manager.saved) : Status();
  if (!saved) Log(Monitor::Level::kWarning, manager, saved.error().message());
}

std::shared_ptr<Peer> PushReceiver::PeerOf(const Manager& manager) const {
  const auto found = node_.peers().find(manager.file.name);
  return found == node_.peers().end() ? nullptr : found->second;
}

void PushReceiver::Describe(client::PeerStatus& status) const {
  const auto found = managers_.find(status.name);
  if (found == managers_.end()) return;
  const Manager& manager = found->second;
  status.received =
      config::ValuesLine((manager.trial ? manager.trial->push : manager.saved).values);
}

void PushReceiver::Log(Monitor::Level level, const Manager& manager, std::string_view text) const {
  node_.environment().monitor.Log(level, "peer ", manager.file.name, ": ", text);
}

}  // namespace pqkx::server
