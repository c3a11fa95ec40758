#include "wireguard/keeper.h"

#include <set>

#include "wireguard/metrics_file.h"

namespace pqkx::wireguard {
namespace {

constexpr std::chrono::seconds kPauseAfterFailure{1};

class Keeper {
 public:
  Keeper(net::Reactor& reactor, const Options& options, const KeeperOptions& keeping)
      : reactor_(reactor), options_(options), keeping_(keeping) {}

  void Start() {
    tunnels_.Configure(folder_.ReadAll(reactor_.Now()));
    if (tunnels_.peers().empty()) options_.log(NoTunnels(options_.paths).message());
    if (folder_.descriptor() >= 0) {
      folder_events_ = reactor_.OnReadable(folder_.descriptor(), [this] { UpdatePeers(); });
    }
    ReadBack();
  }

  bool Close() {
    std::vector<TunnelReport> reports = tunnels_.Applied();
    tunnels_.Configure({.removed = tunnels_.peers()});
    const bool closed = tunnels_.Apply(true);
    for (TunnelReport& report : reports) report.problem = "pqkx wireguard has stopped";
    Publish(reports);
    return closed;
  }

 private:
  void UpdatePeers() {
    const config::PeerFolder::Changes changes = folder_.Update(reactor_.Now());
    tunnels_.Configure(changes);
    AfterPeers();
    if (!changes.removed.empty() || !changes.changed.empty()) ApplyAt(reactor_.Now());
  }

  void AfterPeers() {
    next_update_.Set(folder_.NextUpdate(), [this] { UpdatePeers(); });
    std::set<std::string> problems;
    for (const Error& problem : folder_.problems()) {
      problems.insert(problem.message());
      if (!problems_.contains(problem.message())) options_.log(problem.message());
    }
    problems_ = std::move(problems);
  }

  void ReadBack() {
    for (const std::string& peer : tunnels_.peers()) {
      tunnels_.Configure(folder_.Recheck(peer, reactor_.Now()));
    }
    AfterPeers();
    Apply(true);
    next_read_back_.Set(async::After(reactor_.Now(), keeping_.interval), [this] { ReadBack(); });
  }

  void Apply(bool recheck) {
    next_apply_.Cancel();
    if (!tunnels_.Apply(recheck)) ApplyAt(reactor_.Now() + kPauseAfterFailure);
    if (!keeping_.metrics_file.empty()) Publish(tunnels_.Applied());
  }

  void ApplyAt(async::Time time) {
    next_apply_.Set(time, [this] { Apply(false); });
  }

  // A full disk must not stop the keys.
  void Publish(const std::vector<TunnelReport>& reports) {
    if (keeping_.metrics_file.empty()) return;
    const Status written = WriteMetrics(keeping_.metrics_file, reports);
    const bool failed_before = std::exchange(metrics_failed_, !written);
    if (!written && !failed_before) options_.log(written.error().message());
  }

  net::Reactor& reactor_;
  const Options& options_;
  const KeeperOptions& keeping_;
  config::PeerFolder folder_{options_.paths, std::nullopt};
  Tunnels tunnels_{reactor_, options_, [this] { Apply(false); }};
  std::set<std::string> problems_;
  bool metrics_failed_ = false;
  async::Handle folder_events_;
  async::Timer next_update_{reactor_};
  async::Timer next_apply_{reactor_};
  async::Timer next_read_back_{reactor_};
};

}  // namespace

bool KeepKeysInPlace(net::Reactor& reactor, const Options& options, const KeeperOptions& keeping) {
  Keeper keeper(reactor, options, keeping);
  try {
    keeper.Start();
    reactor.Run();
  } catch (...) {
    keeper.Close();
    throw;
  }
  return keeper.Close();
}

}  // namespace pqkx::wireguard
