#include "simulation/hub.h"

#include "server/node/enrolment.h"
#include "server/store/local_store.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;

// Saves a while after each change, so a daemon that is killed may lose the last.
class SlowJournal final : public server::Journal {
 public:
  SlowJournal(HubMachine& owner, Dice& dice, std::optional<config::Snapshot>& saved)
      : owner_(owner), dice_(dice), saved_(saved), timer_(owner.machine) {}

  std::optional<config::Snapshot> Open(std::function<config::Snapshot()> whole,
                                       async::Job on_idle) override {
    save_ = [this, whole = std::move(whole), on_idle = std::move(on_idle)] {
      saved_ = whole();
      std::erase_if(saved_->records, [this](const auto& record) {
        return owner_.saves_no_joined_peer && config::kJoined.Has(record.first);
      });
      on_idle();
    };
    return saved_;
  }

  void Add(config::RecordChanges /*changes*/, int64_t /*count*/) override {
    if (save_ && !busy()) timer_.Set(owner_.machine.Now() + dice_.UpTo(300ms), save_);
  }
  bool busy() const override { return timer_.is_set(); }

  void Close() {
    timer_.Cancel();
    save_ = nullptr;
  }

 private:
  HubMachine& owner_;
  Dice& dice_;
  std::optional<config::Snapshot>& saved_;
  async::Timer timer_;
  async::Job save_;
};

}  // namespace

struct HubMachine::Daemon {
  Daemon(World& world, HubMachine& owner, PretendEtcd* etcd)
      : list(std::make_unique<SlowJournal>(owner, world.dice, owner.state.list)),
        snapshot(std::make_unique<SlowJournal>(owner, world.dice, owner.state.snapshot)),
        dialer(world.network.NewDialer(owner.host.name)),
        store(owner.machine) {
    Host& host = owner.host;
    if (host.disk.lasts) on_disk.emplace(owner.machine, host, &host.disk.Mount(), host.disk.Read());
    if (etcd) {
      replica.emplace(
          owner.machine, etcd->NewClient(owner.machine, owner.etcd_link), host, host.name,
          *snapshot, [] { return replica::EtcdRegistry::Unshared(); },
          on_disk ? &*on_disk : nullptr);
    } else {
      own_registry.emplace(owner.machine, owner.records);
      if (on_disk) on_disk->DropHandedOver();
    }
    server::LocalStore& own = on_disk ? *on_disk : store;
    const server::Environment environment{
        owner.machine, host,
        *dialer,       etcd ? static_cast<server::KeyStore&>(replica->store()) : own,
        host,          host,
        world.dice,    etcd ? &replica->replicas() : nullptr};
    api.emplace(node.emplace(environment, host.identity, host.limits, DefaultSchemeOnly()));
    if (etcd) replica->Serve(*node);
    pushes.emplace(*node, registry());
    members.emplace(*node, registry(), *list);
    enroller.emplace(*node, *members, registry(), [&world] {
      return config::WallTime(world.time.Now().time_since_epoch() / 1s * 1s);
    });
  }

  server::Registry& registry() {
    return replica ? static_cast<server::Registry&>(replica->registry()) : *own_registry;
  }

  std::unique_ptr<server::Journal> list;
  std::unique_ptr<server::Journal> snapshot;
  std::unique_ptr<exchange::Dialer> dialer;
  server::LocalStore store;
  std::optional<server::LocalStore> on_disk;
  std::optional<FailingRegistry> own_registry;
  std::optional<replica::Replica> replica;
  std::optional<server::PushSender> pushes;  // The node tells it of its end.
  std::optional<server::Node> node;
  std::optional<server::KeyApi> api;
  std::optional<server::Members> members;
  std::optional<server::Enroller> enroller;
};

HubMachine::HubMachine(World& world, Host& host, PretendEtcd* etcd, int number)
    : host(host), machine(world.time, number * 1000h, number * 200), world_(world), etcd_(etcd) {
  host.Kill();
  host.disk.lasts = etcd != nullptr;
}

HubMachine::~HubMachine() = default;

void HubMachine::Start() {
  if (is_up()) return;
  world_.Note(host.name, "starts");
  daemon_ = &lives_.emplace_back(world_, *this, etcd_);
  world_.network.site(host.name).node = &node();
  files_read_.clear();
  ReadFiles();
  members().NoteFormerPeers();
  if (etcd_) replica().cluster().SetIdentities({host.identity});
}

void HubMachine::Kill() {
  if (!is_up()) return;
  world_.Note(host.name, "is killed");
  world_.network.site(host.name).node = nullptr;
  world_.network.Reset(host.name);
  Daemon& daemon = *std::exchange(daemon_, nullptr);
  for (const auto& journal : {daemon.list.get(), daemon.snapshot.get()}) {
    static_cast<SlowJournal*>(journal)->Close();
  }
  host.disk.Unmount();
  // The others are not told, as after a crash.
  const bool was_cut = std::exchange(etcd_link.cut, true);
  etcd_ ? daemon.replica->cluster().Leave(Error(Reason::kUnavailable, "killed"), [] {})
        : daemon.own_registry->Close();
  etcd_link.cut = was_cut;
  daemon.node->Close();
}

void HubMachine::Pause(async::Duration span) {
  if (machine.is_paused()) return;
  world_.Note(host.name, "stands still");
  machine.Pause(span);
  host.link().cut = true;
  world_.time.After(span, [&link = host.link()] { link.cut = false; });
}

void HubMachine::ReadFiles() {
  if (!is_up()) return;
  if (!etcd_) daemon_->own_registry->Read();
  for (const auto& [name, peer] : folder.files) files_read_.insert(name);
  for (const std::string& name : files_read_) {
    const bool is_there = !folder.is_missing && folder.files.contains(name);
    const std::string text = is_there ? config::PeerText(folder.files.at(name)) : "";
    Result<std::string_view> read = text;
    if (folder.unreadable.contains(name)) read = Error(Reason::kPermissionDenied, "unreadable");
    if (!is_there) read = Error(Reason::kNotFound, "missing");
    (void)members().SetFile(name + ".toml", read);
  }
  members().set_folder_is_sound(!folder.is_missing);
  members().Apply();
}

bool HubMachine::HasSoundFile(const config::Peer& peer) const {
  const auto file = folder.files.find(peer.name);
  return !folder.is_missing && !folder.unreadable.contains(peer.name) &&
         file != folder.files.end() && file->second.fingerprint == peer.fingerprint;
}

void HubMachine::Remove(const std::string& peer, async::Callback<Result<bool>> done) {
  const auto delete_files = [this, peer] {
    folder.files.erase(peer);
    records.records.erase(config::kJoined / peer);
    ReadFiles();
  };
  if (!etcd_) return done(members().RemoveAlone(peer, delete_files));
  members().Remove(peer, [delete_files, done = std::move(done)](const Result<bool>& removed) {
    if (removed) delete_files();
    done(removed);
  });
}

server::Node& HubMachine::node() const { return *daemon_->node; }
server::KeyApi& HubMachine::api() const { return *daemon_->api; }
server::Members& HubMachine::members() const { return *daemon_->members; }
server::Enroller& HubMachine::enroller() const { return *daemon_->enroller; }
server::Registry& HubMachine::registry() const { return daemon_->registry(); }
server::PushSender& HubMachine::pushes() const { return *daemon_->pushes; }
replica::Replica& HubMachine::replica() const { return *daemon_->replica; }

Hub::Hub(int count, uint64_t seed) : world(seed) {
  for (int number = 0; number < count; ++number) {
    Host& host =
        world.Add("hub-" + std::to_string(number), number == 0 ? nullptr : &machines[0].host);
    machines.emplace_back(world, host, count > 1 ? &etcd : nullptr, number).Start();
  }
  world.time.RunFor(10s, [this] { return AllServe(); });
}

Hub::~Hub() {
  for (HubMachine& machine : machines) machine.Kill();
  world.End();
}

void Hub::SetPeer(const config::Peer& peer) {
  for (HubMachine& machine : machines) {
    machine.folder.files[peer.name] = peer;
    machine.ReadFiles();
  }
}

config::Peer Hub::AsCalled(const HubMachine* only) const {
  config::Peer hub{.name = "hub", .fingerprint = machines[0].host.identity.fingerprint()};
  for (const HubMachine& machine : machines) {
    if (!only || only == &machine) hub.endpoints.push_back({machine.host.name});
  }
  return hub;
}

}  // namespace pqkx::simulation
