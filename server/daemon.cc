#include "server/daemon.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "common/config/private_file.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/provisional_identity.h"
#include "server/port/peer_port.h"
#include "server/rpc/loop.h"
#include "server/rpc/rpc_server.h"
#include "server/store/public_key_folder.h"
#include "server/store/spool.h"
#include "server/system/app_reloader.h"
#include "server/system/listener.h"
#include "server/system/process.h"
#include "server/system/reloader.h"
#include "server/system/scheduler.h"

namespace pqkx::server {
namespace {

// Every stream has been ended by then. This is the time for its status to reach the caller.
constexpr auto kShutdownGrace = std::chrono::milliseconds(250);
constexpr auto kLongestWaitForAScrape = std::chrono::seconds(10);
constexpr size_t kMostWorkers = 16;  // The one event loop cannot keep more of them busy.
constexpr size_t kMostAuditedUsers = 64;

// Into the log, whatever its level.
async::Callback<const std::string&> AuditLog() {
  const auto logger = spdlog::default_logger()->clone("audit");
  logger->set_level(spdlog::level::info);
  return [logger](const std::string& line) { logger->info("audit: {}", line); };
}

}  // namespace

// In the order in which they are made.
struct Daemon::Parts {
  Status Bind(const config::Paths& paths, const config::Settings& settings);
  Status ChooseStore(const config::Paths& paths, const config::Settings& settings);
  void Serve(Options options, Identity identity, Configuration configuration);
  void RemovePeer(const std::string& name, async::Callback<Result<bool>> done);
  client::DaemonStatus GetStatus();
  void Reload(Reloader::Settings settings, async::Callback<Status> done);
  std::unique_ptr<RpcServer> NewLocalServer(bool privileged,
                                            std::optional<config::Account> account);
  RpcServer& LocalServerFor(int fd);

  // Runs `job` on the loop.
  template <typename Job>
  auto Ask(Job job) {
    const auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    auto result = task->get_future();
    loop.Post([task] { (*task)(); });
    return result;
  }

  // Gives `start` a callback on the loop, and waits for that.
  Status Await(const async::Callback<async::Callback<Status>>& start) {
    const auto outcome = std::make_shared<std::promise<Status>>();
    auto result = outcome->get_future();
    loop.Post([start, outcome] {
      start([outcome](const Status& status) { outcome->set_value(status); });
    });
    return result.get();
  }

  net::Reactor reactor;
  std::unique_ptr<Listener> local_listener;
  std::string dir;
  std::string state_dir;
  Metrics metrics;
  std::string metrics_address;

  Loop loop;
  PeerPort port{loop, metrics};
  std::optional<StateFolder> state;
  std::optional<Scheduler> scheduler;
  std::optional<Spool> spool;
  std::unique_ptr<Replication> replication;
  std::optional<PublicKeyFolder> public_keys;
  std::optional<Node> node;
  config::FileFollower follower;
  std::optional<Membership> membership;
  bool audits = false;
  // By whether their callers are privileged, and by user for the audit log.
  std::map<std::pair<bool, std::optional<uint32_t>>, std::unique_ptr<RpcServer>> local_servers;
  std::optional<AppSockets> app_sockets;
  std::optional<AppReloader> app_reloader;
  std::optional<Reloader> reloader;
};

Status Daemon::Parts::Bind(const config::Paths& paths, const config::Settings& settings) {
  PQKX_TRY(port.Bind(settings));
  local_listener = PQKX_TRY(Listener::OnUnixSocket(reactor, paths.socket));
  if (settings.metrics) metrics_address = PQKX_TRY(metrics.Serve(*settings.metrics));
  return {};
}

Status Daemon::Parts::ChooseStore(const config::Paths& paths, const config::Settings& settings) {
  if (settings.etcd.empty() && config::MayExist(paths.replica())) {
    return Error(Reason::kFailedPrecondition,
                 "this is a replica's folder, so it needs --etcd. To run it alone, stop the other "
                 "replicas, and run `pqkx replica export` here");
  }
  if (settings.etcd.empty() && config::MayExist(MarkOfKeysInEtcd(paths))) {
    return Error(Reason::kFailedPrecondition,
                 "keys may still wait in etcd, and one daemon cannot give them out. Run this as "
                 "the only replica, with no instant keys, until they are claimed or have expired; "
                 "or, to give them up, delete ",
                 MarkOfKeysInEtcd(paths).string());
  }
  scheduler.emplace(loop, std::min(UsableCores(), kMostWorkers));
  state.emplace(paths, /*is_replica=*/!settings.etcd.empty());
  spool.emplace(loop, metrics, paths.spool(), settings.etcd.empty() ? &*state : nullptr,
                settings.keys_on_disk);
  if (settings.etcd.empty()) return {};
  // Of replicas that share a folder, only the first can open the store.
  LocalStore* const own =
      spool->store().lasts() && spool->store().CheckHealth() ? &spool->store() : nullptr;
  replication =
      PQKX_TRY(OpenReplica(loop, *scheduler, metrics, paths, settings.etcd, port.address(), own));
  return {};
}

void Daemon::Parts::Serve(Options options, Identity identity, Configuration configuration) {
  dir = options.paths.dir;
  state_dir = options.paths.state();
  node.emplace(
      Environment{loop, *scheduler, port.dialer(),
                  replication ? replication->store() : spool->store(), public_keys.emplace(*state),
                  metrics, SystemRandom(), replication ? &replication->replicas() : nullptr},
      std::move(identity), configuration.settings.limits, configuration.allowed);

  spool->set_on_opened([this] { node->StoreHasOpened(); });

  // Other hosts wait until Run.
  reactor.Post([this, largest = configuration.RequestLimit()] {
    loop.Post([this, largest] { port.Serve(*node, largest); });
  });
  audits = configuration.settings.audit;
  if (audits) node->audit().set_sink(AuditLog());
  membership.emplace(*node, follower, options.paths, *state, replication.get());
  local_servers[{true, std::nullopt}] = NewLocalServer(/*privileged=*/true, std::nullopt);
  app_reloader.emplace(*node, reactor, app_sockets.emplace(reactor, loop, *node, options.paths),
                       follower, options.paths);
  reloader.emplace(*node, reactor, follower, *membership, std::move(options),
                   std::move(configuration));

  local_listener->Start([this](int fd, const auto& /*caller*/) { LocalServerFor(fd).Adopt(fd); });
  loop.Start();
  metrics.Expose([this]() -> std::optional<client::DaemonStatus> {
    auto status = Ask([this] { return GetStatus(); });
    if (status.wait_for(kLongestWaitForAScrape) != std::future_status::ready) return std::nullopt;
    return status.get();
  });
}

std::unique_ptr<RpcServer> Daemon::Parts::NewLocalServer(bool privileged,
                                                         std::optional<config::Account> account) {
  Administration administration{
      .status = [this] { return GetStatus(); },
      .reload =
          [this](bool keep_settings, auto done) {
            Reload(keep_settings ? Reloader::Settings::kKept : Reloader::Settings::kRead,
                   std::move(done));
          },
      .privileged = privileged,
      .members = membership->members(),
      .enroller = membership->enroller(),
      .registry = membership->registry(),
      .remove_peer = std::bind_front(&Parts::RemovePeer, this),
      .restore = [this](auto done) { replication->Restore(std::move(done)); }};
  return RpcServer::ForLocalSocket(loop, *node, std::move(administration), std::move(account));
}

// gRPC cannot say on which connection a call came, so callers that must be told apart get servers
// of their own.
RpcServer& Daemon::Parts::LocalServerFor(int fd) {
  std::optional<config::Account> account = AccountOfCaller(fd);
  const bool privileged = account && (account->user == 0 || account->user == geteuid());
  if (!audits || (account && local_servers.size() > kMostAuditedUsers &&
                  !local_servers.contains({privileged, account->user}))) {
    account.reset();
  }
  auto& server = local_servers[{privileged, account ? std::optional(account->user) : std::nullopt}];
  if (!server) server = NewLocalServer(privileged, account);
  return *server;
}

void Daemon::Parts::Reload(Reloader::Settings settings, async::Callback<Status> done) {
  reloader->Reload(settings, [this, done = std::move(done)](const Status& files) {
    app_reloader->Reload([this, done, files](const Status& apps) {
      const Status outcome = files ? apps : files;
      if (!replication) return done(outcome);
      replication->Flush([done, outcome](const Status& /*told*/) { done(outcome); });
    });
  });
}

// A removal is not answered for until a crash could not bring the keys back.
void Daemon::Parts::RemovePeer(const std::string& name, async::Callback<Result<bool>> done) {
  membership->RemovePeer(name, [this, name, done = std::move(done)](const Result<bool>& removed) {
    if (!removed || replication || node->peers().contains(name)) return done(removed);
    spool->DropPeer(name, [done, was_known = *removed](const Result<bool>& held) {
      held ? done(was_known || *held) : done(held);
    });
  });
}

client::DaemonStatus Daemon::Parts::GetStatus() {
  client::DaemonStatus status = node->GetStatus();
  status.dir = dir;
  status.state_dir = state_dir;
  status.keys = spool->description();
  status.backend = Catalog::Active().value()->backend();
  membership->Describe(status);
  port.Describe(status);
  reloader->Describe(status);
  for (std::string& problem : spool->Problems()) status.problems.push_back(std::move(problem));
  for (const Error& fault : app_reloader->problems()) {
    status.problems.push_back("an application is not served: " + fault.message());
  }
  return status;
}

Result<std::unique_ptr<Daemon>> Daemon::Start(Options options) {
  PQKX_TRY(CheckOpenSsl());
  Configuration configuration = PQKX_TRY(Configuration::Load(options));
  // A replica that made an identity would be a host of its own, and nothing would say so.
  const bool is_replica = !configuration.settings.etcd.empty();
  if (is_replica && !config::MayExist(options.paths.identity())) {
    return Error(Reason::kNotFound, "a replica needs the host's identity in ",
                 options.paths.identity().string(),
                 "; copy it from another replica or, for the first, run `pqkx init`");
  }
  if (!config::MayExist(options.paths.identity())) {
    PQKX_TRY(config::LoadOrCreateProvisionalIdentity(options.paths));
  }
  spdlog::set_level(spdlog::level::from_str(configuration.settings.log_level));
  auto parts = std::make_unique<Parts>();
  PQKX_TRY(parts->Bind(options.paths, configuration.settings));
  // A join may replace the identity, and only from now on would it wait for this daemon to follow.
  Identity identity = PQKX_TRY(config::LoadIdentity(options.paths));
  PQKX_TRY(config::CheckPrivateToThisUser(options.paths.identity()));
  PQKX_TRY(parts->ChooseStore(options.paths, configuration.settings));
  parts->Serve(std::move(options), std::move(identity), std::move(configuration));
  if (is_replica) {
    const Status joined =
        parts->Await([&](auto done) { parts->replication->AwaitStart(std::move(done)); });
    if (!joined) spdlog::error("{}; it keeps trying", joined.error().message());
  }
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() {
  Parts& parts = *parts_;
  parts.local_listener.reset();
  parts.app_sockets->StopListening();
  parts.metrics.StopServing();
  if (parts.replication) {
    (void)parts.Await([&](const auto& done) { parts.replication->Leave([done] { done({}); }); });
  }
  parts
      .Ask([&] {
        parts.reloader->Close();
        parts.app_reloader->Close();
        parts.spool->Close();
        parts.node->Close();
        parts.membership->Close();
        parts.port.Close();
      })
      .wait();
  (void)parts.Await([&](auto done) { parts.spool->store().Drain(std::move(done)); });
  parts.spool->Join();
  parts.scheduler->Join();  // A job that ends posts to the loop, so the loop stops later.
  for (const auto& [callers, server] : parts.local_servers) server->Shutdown(kShutdownGrace);
  parts.app_sockets->Shutdown(kShutdownGrace);
  parts.loop.Join();
}

void Daemon::HandleSignals() {
  for (const int signal : {SIGTERM, SIGINT}) parts_->reactor.OnSignal(signal, [this] { Stop(); });
  parts_->reactor.OnSignal(SIGHUP, [&parts = *parts_] {
    parts.loop.Post(
        [&parts] { parts.Reload(Reloader::Settings::kRead, [](const Status& /*logged*/) {}); });
  });
}

void Daemon::Run() { parts_->reactor.Run(); }

void Daemon::Stop() { parts_->reactor.Stop(); }

const Fingerprint& Daemon::fingerprint() const { return parts_->node->identity().fingerprint(); }
const std::string& Daemon::address() const { return parts_->port.address(); }
const std::string& Daemon::metrics_address() const { return parts_->metrics_address; }

}  // namespace pqkx::server
