#include "server/daemon.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>
#include <tuple>

#include "pqkx/config/identity_file.h"
#include "server/limits/connection_table.h"
#include "server/limits/memory_guard.h"
#include "server/services/rpc_server.h"
#include "server/system/listener.h"
#include "server/system/log_throttle.h"
#include "server/system/process.h"
#include "server/system/timer_nudge.h"

namespace pqkx::server {
namespace {

// Every stream has been ended by then. This is the time for its status to reach the caller.
constexpr auto kShutdownGrace = std::chrono::milliseconds(250);

// Callers on the network must leave descriptors for applications, peers and the daemon's files.
size_t ConnectionCapacity(size_t configured) {
  const size_t descriptors = DescriptorLimit();
  if (configured <= descriptors / 2) return configured;
  spdlog::warn("taking at most {} connections, half of `ulimit -n`; limits.connections is {}",
               descriptors / 2, configured);
  return descriptors / 2;
}

}  // namespace

// In the order in which they are made.
struct Daemon::Parts {
  Status Bind(const config::Paths& paths, const config::Settings& settings);
  void Serve();
  void AcceptFromNetwork(int fd, const std::string& caller);

  std::optional<FolderWatch> peer_files;
  Reactor reactor;
  std::unique_ptr<Listener> network_listener;
  std::unique_ptr<Listener> local_listener;
  std::string address;
  Metrics metrics;
  std::string metrics_address;

  std::unique_ptr<rpc::EventLoop> loop;
  std::optional<TimerNudge> timer_nudge;
  std::optional<Host> host;
  std::unique_ptr<RpcServer> network_server;
  std::unique_ptr<RpcServer> local_server;
  std::thread loop_thread;

  ConnectionTable connections;
  size_t connection_capacity = 0;
  LogThrottle connection_log;
  std::optional<MemoryGuard> memory_guard;
};

Status Daemon::Parts::Bind(const config::Paths& paths, const config::Settings& settings) {
  auto network = Listener::OnTcp(reactor, settings.listen.host, settings.listen.port);
  if (!network) return network.error();
  network_listener = std::move(*network);
  address = network_listener->address();

  auto local = Listener::OnUnixSocket(reactor, paths.socket);
  if (!local) return local.error();
  local_listener = std::move(*local);

  if (!settings.metrics) return {};
  const auto served = metrics.Serve(*settings.metrics);
  if (!served) return served.error();
  metrics_address = *served;
  return {};
}

void Daemon::Parts::Serve() {
  connection_capacity = ConnectionCapacity(host->limits().connections);
  network_server = RpcServer::ForNetwork(*host);
  local_server = RpcServer::ForLocalSocket(*host, address);
  network_listener->Start([this](int fd, const auto& caller) { AcceptFromNetwork(fd, caller); });
  local_listener->Start([this](int fd, const auto& /*caller*/) { local_server->Adopt(fd); });
  memory_guard.emplace(host->limits().memory_mib, connections, metrics);
  reactor.Every(MemoryGuard::kInterval, [this] { memory_guard->Check(); });
  timer_nudge.emplace(*loop);
  loop_thread = std::thread([this] { loop->Run(); });
}

void Daemon::Parts::AcceptFromNetwork(int fd, const std::string& caller) {
  if (connections.Admit(fd, SourceOfAddress(caller), connection_capacity)) {
    return network_server->Adopt(fd);
  }
  metrics.CountRefusedConnection();
  if (connection_log.Allow()) {
    spdlog::warn("{}: refused a connection: {} are open, which is limits.connections", caller,
                 connection_capacity);
  }
  close(fd);
}

Result<std::unique_ptr<Daemon>> Daemon::Start(Options options) {
  auto identity = config::LoadOrCreateIdentity(options.paths);
  if (!identity) return identity.error();
  auto parts = std::make_unique<Parts>();
  parts->peer_files.emplace(options.paths.peers());
  auto configuration = Configuration::Load(options, identity->fingerprint());
  if (!configuration) return configuration.error();
  if (auto bound = parts->Bind(options.paths, configuration->settings); !bound)
    return bound.error();

  parts->loop = NewServerLoop();
  parts->host.emplace(*parts->loop, std::move(options), std::move(*identity),
                      std::move(*configuration), *parts->peer_files, parts->metrics);
  parts->Serve();
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() {
  parts_->network_listener.reset();
  parts_->local_listener.reset();

  std::promise<void> closed;
  parts_->loop->Post([&] {
    parts_->host->Close();
    closed.set_value();
  });
  closed.get_future().wait();
  parts_->host->scheduler().Join();  // A job that ends posts to the loop, so the loop stops later.
  parts_->network_server->Shutdown(kShutdownGrace);
  parts_->local_server->Shutdown(kShutdownGrace);
  parts_->loop->Stop();
  parts_->loop_thread.join();
}

void Daemon::HandleSignals() {
  for (const int signal : {SIGTERM, SIGINT}) parts_->reactor.OnSignal(signal, [this] { Stop(); });
  parts_->reactor.OnSignal(SIGHUP, [&parts = *parts_] {
    parts.loop->Post([&parts] { std::ignore = parts.host->Reload(); });  // It logs a failure.
  });
}

void Daemon::Run() { parts_->reactor.Run(); }
void Daemon::Stop() { parts_->reactor.Stop(); }

const Fingerprint& Daemon::fingerprint() const { return parts_->host->identity().fingerprint(); }
const std::string& Daemon::address() const { return parts_->address; }
const std::string& Daemon::metrics_address() const { return parts_->metrics_address; }

}  // namespace pqkx::server
