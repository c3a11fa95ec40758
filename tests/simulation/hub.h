// A hub whose peers come from files and a registry: one daemon, or replicas on a pretend etcd.
#pragma once

#include <deque>

#include "server/node/members.h"
#include "server/node/push_sender.h"
#include "server/replica/replica.h"
#include "simulation/failing_registry.h"
#include "simulation/pretend_etcd.h"
#include "simulation/world.h"

namespace pqkx::simulation {

// Each has a clock of its own, and is put together as pqkxd is.
class HubMachine {
 public:
  // The operator's folder of peers.
  struct Folder {
    std::map<std::string, config::Peer> files;
    std::set<std::string> unreadable;
    bool is_missing = false;
  };

  struct State {
    std::optional<config::Snapshot> list;
    std::optional<config::Snapshot> snapshot;
  };

  // Without `etcd` it is the hub's one daemon.
  HubMachine(World& world, Host& host, PretendEtcd* etcd, int number);
  ~HubMachine();

  void Start();
  void Kill();
  void set_etcd(PretendEtcd* etcd) { etcd_ = etcd; }  // While it is down.
  void Pause(async::Duration span);
  bool is_up() const { return daemon_ != nullptr; }
  bool is_running() const { return is_up() && !machine.is_paused(); }
  bool is_serving() const { return is_running() && node().CheckServing(); }

  // Follows a change of `folder` or of `records`.
  void ReadFiles();
  bool HasSoundFile(const config::Peer& peer) const;

  // As `pqkx peer remove` does.
  void Remove(const std::string& peer, async::Callback<Result<bool>> done);

  server::Node& node() const;
  server::KeyApi& api() const;
  server::Members& members() const;
  server::Enroller& enroller() const;
  server::Registry& registry() const;
  server::PushSender& pushes() const;
  replica::Replica& replica() const;

  Host& host;  // For its name and its link. Its own daemon never runs.
  Machine machine;
  PretendEtcd::Link etcd_link{.longest_delay = std::chrono::milliseconds(5)};
  Folder folder;
  State state;
  FailingRegistry::Disk records;  // Of the one daemon.

  bool saves_no_joined_peer = false;  // A planted fault.

 private:
  struct Daemon;

  World& world_;
  PretendEtcd* etcd_;
  std::set<std::string> files_read_;
  Daemon* daemon_ = nullptr;
  std::list<Daemon> lives_;  // Jobs that are still queued may refer to a daemon that was killed.
};

class Hub {
 public:
  // Returns once it serves. One machine is one daemon, and more are replicas.
  explicit Hub(int count, uint64_t seed = 1);
  ~Hub();

  bool AllServe() const { return std::ranges::all_of(machines, &HubMachine::is_serving); }

  // Writes a peer's file at every machine.
  void SetPeer(const config::Peer& peer);

  // The settings under which a sensor calls that machine, or any.
  config::Peer AsCalled(const HubMachine* only = nullptr) const;

  World world;
  PretendEtcd etcd{world.time, world.dice};
  std::deque<HubMachine> machines;
};

}  // namespace pqkx::simulation
