#include "server/system/reloader.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/peer_store.h"
#include "pqkx/config/retired_schemes.h"

namespace pqkx::server {
namespace {

constexpr auto kLongestPauseBetweenSlices = std::chrono::milliseconds(20);
constexpr size_t kMostFaultsNamed = 5;

// Names the first change that a running daemon cannot take up. Empty if there is none.
std::string NeedsRestart(const Configuration& started_with, const Configuration& loaded) {
  const config::Settings& then = started_with.settings;
  const config::Settings& now = loaded.settings;
  const auto changed = [](const std::string& setting) {
    return "the change of `" + setting + "` takes effect only after a restart";
  };
  if (now.listen != then.listen) return changed("listen");
  if (now.metrics != then.metrics) return changed("metrics");
  if (now.audit != then.audit) return changed("audit");
  if (now.trusted_proxies != then.trusted_proxies) return changed("trusted_proxies");
  if (now.etcd != then.etcd) return changed("etcd");
  if (now.limits != then.limits) return changed("limits");
  if (loaded.RequestLimit() <= started_with.RequestLimit()) return "";
  return "a newly allowed scheme has larger messages, and works only after a restart";
}

}  // namespace

Reloader::Reloader(Node& node, net::Reactor& reactor, Options options, Configuration started_with,
                   ChangePeers change_peers)
    : node_(node),
      executor_(node.environment().executor),
      reactor_(reactor),
      options_(std::move(options)),
      started_with_(std::move(started_with)),
      change_peers_(std::move(change_peers)),
      folder_(options_.paths, node.identity().fingerprint(), config::PeerFolder::Joined::kFollowed),
      timer_(executor_) {
  Apply(folder_.ReadAll(executor_.Now()));
  node.set_refresh([this](std::string_view name) {
    // A rescan has slices of its own, and must not add one to each handshake.
    if (name.empty() || !folder_.rescanning()) Update();
    if (!name.empty()) Apply(folder_.Recheck(name, executor_.Now()));
  });
  AwaitEvents();
}

void Reloader::Reload(async::Callback<Status> done) {
  if (closed_) return done(Error(Reason::kUnavailable, "pqkxd is stopping"));
  waiting_.push_back(std::move(done));
  settings_ = ReadSettings();
  identity_ = ReadIdentity();
  folder_.StartRescan();
  Update();
}

void Reloader::Close() {
  closed_ = true;
  timer_.Cancel();
  for (auto& done : std::exchange(waiting_, {})) Reload(std::move(done));
}

void Reloader::AwaitEvents() {
  if (folder_.descriptor() < 0) return;
  reactor_.Post([this, fd = folder_.descriptor()] {
    events_ = reactor_.OnceReadable(fd, [this] {
      executor_.Post([this] {
        if (closed_) return;
        Update();
        AwaitEvents();
      });
    });
  });
}

void Reloader::Update() { Apply(folder_.Update(executor_.Now())); }

void Reloader::Apply(const config::PeerFolder::Changes& changes) {
  if (!changes.changed.empty() || !changes.removed.empty()) {
    // The operator is at work, and may have allowed a new peer's scheme, or mended the settings.
    if (waiting_.empty()) settings_ = ReadSettings();
    change_peers_(changes);
    for (const config::Peer& peer : changes.changed) {
      if (const auto notice = config::RetirementNotice(peer)) spdlog::warn("{}", *notice);
      const Status tidied = config::RemoveHiddenPeer(options_.paths, peer.name);
      if (!tidied) spdlog::warn("{}", tidied.error().message());
    }
  }
  const async::Time now = executor_.Now();
  if (folder_.NextUpdate() <= now) {
    if (!timer_.is_set() || slice_due_ <= now) slice_due_ = now + kLongestPauseBetweenSlices;
    timer_.SetWhenIdle(slice_due_, [this] { Update(); });
  } else {
    timer_.Set(folder_.NextUpdate(), [this] { Update(); });
  }
  if (folder_.rescanning()) return;

  const Status outcome = Report();
  if (waiting_.empty()) return;
  if (outcome) spdlog::info("reloaded; peers: {}", node_.peer_count());
  node_.RetryNow();
  for (const auto& done : std::exchange(waiting_, {})) done(outcome);
}

Status Reloader::ReadSettings() {
  Configuration loaded = PQKX_TRY(Configuration::Load(options_));
  const std::string waiting = NeedsRestart(started_with_, loaded);
  if (!waiting.empty()) spdlog::warn("{}", waiting);
  spdlog::set_level(spdlog::level::from_str(loaded.settings.log_level));
  node_.Allow(std::move(loaded.allowed));
  return {};
}

std::optional<std::string> Reloader::SettingsProblem() const {
  const Result<Configuration> loaded = Configuration::Load(options_);
  if (!loaded && !settings_) return std::nullopt;  // The last reload's error says it.
  if (!loaded) return loaded.error().message();
  std::string waiting = NeedsRestart(started_with_, *loaded);
  if (waiting.empty() && !std::ranges::equal(loaded->allowed.kems(), node_.allowed()->kems())) {
    waiting = "the change of `allow` takes effect only after a reload, which SIGHUP starts";
  }
  if (waiting.empty()) return std::nullopt;
  return options_.paths.settings().string() + ": " + waiting;
}

Status Reloader::ReadIdentity() {
  const Identity on_disk = PQKX_TRY(config::LoadIdentity(options_.paths));
  if (on_disk.fingerprint() == node_.identity().fingerprint()) return {};
  // Only `pqkx init --switch` leaves a copy there. Any other change may be a slip.
  if (config::MayExist(config::OldIdentityPath(options_.paths, node_.identity().fingerprint()))) {
    folder_.SetOwn(on_disk.fingerprint());
    node_.SetIdentity(on_disk);
    return {};
  }
  return Error(Reason::kFailedPrecondition, options_.paths.identity().string(),
               " now holds another identity, ", on_disk.fingerprint().ToHex(),
               "; pqkxd keeps the old one until it is restarted");
}

// Tells the node what is wrong with the files, and the log if that is news.
Status Reloader::Report() {
  std::vector<Error> faults = folder_.problems();
  for (const Status& status : {settings_, identity_}) {
    if (!status) faults.insert(faults.begin(), status.error());
  }
  std::string text;
  for (const Error& fault : std::span(faults).first(std::min(faults.size(), kMostFaultsNamed))) {
    text += (text.empty() ? "" : ". Also: ") + fault.message();
  }
  if (faults.size() > kMostFaultsNamed) {
    text += ". And " + std::to_string(faults.size() - kMostFaultsNamed) + " more";
  }
  if (std::exchange(reported_, text) != text || !waiting_.empty()) {
    node_.set_reload_error(text);
    if (!text.empty()) spdlog::error("serving all but this: {}", text);
  }
  if (faults.empty()) return {};
  return Error(faults.front().reason(), text);
}

}  // namespace pqkx::server
