// A hub goes through a seeded schedule of accidents, to its files, its machines and etcd, while
// sensors join and make keys, and its operator removes some and adds them again.
#include <gmock/gmock.h>

#include <iostream>

#include "simulation/hub.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kRevived = "a removed peer was served";
constexpr std::string_view kPeerLost = "a peer that nobody removed was lost";
constexpr std::string_view kOverspent = "an invitation exceeded its uses";
constexpr std::string_view kKeyLost = "a waiting key was lost";

enum class Plant {
  kNothing,
  kEtcdDropsRemovals,
  kEtcdIgnoresTheCount,
  kSnapshotsLackPeers,
  kAMissingFileRemoves,
  kAMissingFileWipesKeys,
};

class MembersTrial {
 public:
  MembersTrial(int machines, uint64_t seed, Plant plant = Plant::kNothing)
      : hub_(machines, seed), replicated_(machines > 1), plant_(plant) {
    if (plant == Plant::kEtcdDropsRemovals) hub_.etcd.drops_writes_to = "/removed/";
    if (plant == Plant::kEtcdIgnoresTheCount) hub_.etcd.ignores_conditions_on = "/count";
    for (HubMachine& machine : hub_.machines) {
      machine.saves_no_joined_peer = plant == Plant::kSnapshotsLackPeers;
    }
    for (int count = 0; count < 4; ++count) AddByHand(NewSensor());
    // The first sensor rotates with the hub, and the hub with the second.
    config::Peer hub = hub_.AsCalled();
    hub.rotate = 120s;
    sensors_[0].host.SetPeer(hub);
    SetLoss(2);
  }

  // Returns the promises that were broken.
  std::set<std::string_view> Run() {
    for (int round = 0; round < 4 && broken_.empty(); ++round) {
      for (int step = 0; step < 40; ++step) {
        dice_.Percent(25) ? CauseAccident() : Work();
        Pass(dice_.UpTo(3s));
      }
      if (replicated_) dice_.Percent(35) ? CutOffForDays() : LoseEtcd();
    }
    if (broken_.empty()) HealAndCheckEveryone();
    return broken_;
  }

  const std::string& log() const { return hub_.world.log; }

  // How often each thing happened, to show that the checks had something to look at.
  std::map<std::string, int> counts;

 private:
  struct Sensor {
    enum class Standing { kOutside, kMember, kUnsure, kRemoved };

    bool IsServedBy(const HubMachine& machine) const {
      const auto found = machine.node().peers().find(name);
      return found != machine.node().peers().end() &&
             found->second->config().fingerprint == host.identity.fingerprint();
    }

    Host& host;
    std::string name;
    size_t number;
    std::optional<config::SecretHash> invitation;  // None if it was added by hand.
    Standing standing = Standing::kOutside;        // By what the commands have answered.
    int commands = 0;                              // That may have removed it, or added it again.
    async::Time quiet_from;  // By then the last has taken effect, or never will.
  };
  using Standing = Sensor::Standing;

  struct WaitingKey {
    Sensor* sensor;
    server::Key key;
    int commands;
    int wipes;
  };

  async::Time Now() const { return hub_.world.time.Now(); }
  auto& Any(auto& items) { return items[dice_.Below(items.size())]; }

  void Note(const std::string& who, const std::string& what) {
    hub_.world.Note(who, what);
    ++counts[what];
  }
  void Break(std::string_view promise, const std::string& where) {
    if (broken_.insert(promise).second)
      hub_.world.Note("BROKEN", std::string(promise) + ": " + where);
  }

  void Pass(async::Duration span) {
    hub_.world.time.RunFor(span, [this] {
      Check();
      return false;
    });
    while (!mends_.empty() && mends_.begin()->first <= Now()) {
      mends_.extract(mends_.begin()).mapped()();
    }
  }

  // This runs whenever the clock is about to move.
  void Check() {
    bool one_serves = false;
    int leaders = 0;
    for (const HubMachine& machine : hub_.machines) {
      if (!machine.is_serving()) continue;
      one_serves = true;
      if (replicated_ && machine.replica().cluster().starts_rotations() && ++leaders > 1) {
        Break("two replicas start rotations", machine.host.name);
      }
      for (const Sensor& sensor : sensors_) {
        const bool served = sensor.IsServedBy(machine);
        if (served && sensor.standing == Standing::kRemoved) {
          Break(kRevived, sensor.name + " at " + machine.host.name);
        }
        if (served || sensor.standing != Standing::kMember) continue;
        if (sensor.invitation ? machine.records.unreadable != config::kJoined.prefix
                              : machine.HasSoundFile(sensor.host.AsPeer())) {
          Break(kPeerLost, sensor.name + " at " + machine.host.name);
        }
      }
    }
    if (!one_serves) ++wipes_;  // Only memory holds the keys, or those that seal them.
  }

  // The operator, the sensors and the applications.

  void Work() {
    HubMachine& machine = Any(hub_.machines);
    Sensor& sensor = Any(sensors_);
    const size_t deed = dice_.Below(20);
    if (deed < 6) return MakeKey(sensor, machine);
    if (!machine.is_running()) return;
    if (deed < 11) return ClaimKey(machine);
    if (deed < 13) return Remove(sensor, machine);
    if (deed < 16) return sensor.invitation ? Join(sensor, machine) : AddAgain(sensor, machine);
    if (deed < 17 || invitations_.empty()) return Invite(machine);
    // Several race for its last uses.
    const config::SecretHash invitation = invitations_.back();
    for (int racer = 0; racer < 2; ++racer) {
      Sensor& newcomer = turned_away_.empty()
                             ? NewSensor()
                             : sensors_[turned_away_.extract(turned_away_.begin()).value()];
      newcomer.invitation = invitation;
      Join(newcomer, Any(hub_.machines));
    }
  }

  Sensor& NewSensor() {
    Host& host = hub_.world.Add("sensor-" + std::to_string(sensors_.size()));
    config::Peer hub = hub_.AsCalled();
    hub.endpoints.clear();
    host.SetPeer(hub);
    return sensors_.emplace_back(Sensor{host, host.name, sensors_.size()});
  }

  void AddByHand(Sensor& sensor) {
    const bool is_called = sensor.number == 1;
    hub_.SetPeer(files_[sensor.name] =
                     is_called ? sensor.host.AsCalled(120s) : sensor.host.AsPeer());
    sensor.standing = Standing::kMember;
  }

  static constexpr size_t kUses = 3;

  void Invite(HubMachine& machine) {
    config::Invitation invitation{.expires = config::WallTime(100'000h), .uses = kUses};
    dice_.Fill(invitation.secret_hash).value();
    machine.members().Invite(invitation, [this, invitation](const Result<bool>& made) {
      if (made) invitations_.push_back(invitation.secret_hash);
    });
  }

  // One that has been removed tries its token again too.
  void Join(Sensor& sensor, HubMachine& machine) {
    if (!machine.is_running()) return;
    turned_away_.erase(sensor.number);
    calls_.push_back(machine.node().Enrol(
        {sensor.host.identity.fingerprint(), sensor.name, std::string(kDefaultScheme),
         *sensor.invitation},
        [this, &sensor, invitation = sensor.invitation](const Status& joined) {
          if (invitation != sensor.invitation) return;
          if (!joined && joined.error().message().find("spent") != std::string::npos) {
            Note(sensor.name, "finds its invitation spent");
            if (sensor.standing == Standing::kOutside) turned_away_.insert(sensor.number);
          }
          if (!joined || sensor.standing != Standing::kOutside) return;
          Note(sensor.name, "has joined");
          sensor.standing = Standing::kMember;
          CountUse(sensor);
        }));
  }

  void CountUse(const Sensor& sensor) {
    std::set<std::string>& users = users_[*sensor.invitation];
    users.insert(sensor.name);
    if (users.size() > kUses) Break(kOverspent, sensor.name);
  }

  // The callback of a command that leads to `outcome` if it changes anything.
  async::Callback<Result<bool>> Command(Sensor& sensor, Standing outcome, const std::string& what) {
    const Standing before = std::exchange(sensor.standing, Standing::kUnsure);
    sensor.quiet_from = Now() + 90s;
    return [this, &sensor, outcome, what, before,
            number = ++sensor.commands](const Result<bool>& changed) {
      if (!changed || number != sensor.commands) return;
      if (*changed) Note(sensor.name, what);
      sensor.standing = *changed ? outcome : before;
      sensor.quiet_from = Now();
    };
  }

  void Remove(Sensor& sensor, HubMachine& machine) {
    if (sensor.standing == Standing::kOutside || Now() < sensor.quiet_from) return;
    // A machine that takes the name for another host's would remove that host.
    const client::DaemonStatus status = machine.node().GetStatus();
    const auto is_another = [&](const auto& peer) {
      return peer.name == sensor.name &&
             peer.fingerprint != sensor.host.identity.fingerprint().ToHex();
    };
    if (std::ranges::any_of(status.peers, is_another) ||
        std::ranges::any_of(status.suspended, is_another)) {
      return;
    }
    machine.Remove(sensor.name, Command(sensor, Standing::kRemoved, "has been removed"));
    // With replicas the file stays in the backup. One daemon has no record of a removal.
    if (!replicated_ && sensor.standing != Standing::kMember) files_.erase(sensor.name);
  }

  void AddAgain(Sensor& sensor, HubMachine& machine) {
    if (sensor.standing == Standing::kMember || Now() < sensor.quiet_from) return;
    if (!replicated_) return AddByHand(sensor);
    machine.members().Lift(config::RemovalsOf(sensor.host.AsPeer(), machine.registry().records()),
                           Command(sensor, Standing::kMember, "has been added again"));
  }

  void MakeKey(Sensor& sensor, HubMachine& machine) {
    if (sensor.number != 0) sensor.host.SetPeer(hub_.AsCalled(&machine));
    const auto keep = [this, &sensor, standing = sensor.standing, commands = sensor.commands,
                       wipes = wipes_](Result<server::CreatedKey> created) {
      if (standing != sensor.standing || commands != sensor.commands) return;
      if (standing == Standing::kRemoved) {
        created ? Break(kRevived, sensor.name + " made a key") : Note(sensor.name, "is refused");
      }
      if (created) keys_.push_back({&sensor, std::move(created->key), commands, wipes});
    };
    calls_.push_back(sensor.host.api().Create({"maker"}, {"hub", "job"}, {1h, 20s}, keep));
  }

  void ClaimKey(HubMachine& machine) {
    std::erase_if(keys_, [this](const WaitingKey& waiting) { return !MustBeThere(waiting); });
    if (keys_.empty()) return;
    std::swap(Any(keys_), keys_.back());
    if (!machine.is_serving() || !keys_.back().sensor->IsServedBy(machine)) return;
    const auto waiting = std::make_shared<WaitingKey>(std::move(keys_.back()));
    keys_.pop_back();
    const auto check = [this, waiting](const Result<server::Key>& key) {
      const std::string& name = waiting->sensor->name;
      if (key && ConstantTimeEqual(key->secret.Expose(), waiting->key.secret.Expose())) {
        return Note(name, "has had a key claimed");
      }
      const bool sure = key || key.error().message().starts_with("there is no key");
      if (sure && MustBeThere(*waiting)) Break(kKeyLost, name);
    };
    machine.api().Claim({"taker"}, {waiting->sensor->name, "job"}, waiting->key.id.ToHex(), "",
                        check);
  }

  bool MustBeThere(const WaitingKey& waiting) const {
    const Sensor& sensor = *waiting.sensor;
    return sensor.standing == Standing::kMember && sensor.commands == waiting.commands &&
           wipes_ == waiting.wipes && Now() + 1min < waiting.key.expires;
  }

  // Accidents. Each is mended a while later.

  void MendWithin(std::chrono::seconds time, async::Job mend) {
    mends_.emplace(Now() + dice_.UpTo(time), std::move(mend));
  }

  void CauseAccident() {
    HubMachine& machine = Any(hub_.machines);
    switch (dice_.Below(12)) {
      case 0:
        machine.Kill();
        return MendWithin(20s, [&machine] { machine.Start(); });
      case 1:
        return replicated_ ? LoseState(machine) : FailRegistry(machine);
      case 2:
        return replicated_ ? machine.Pause(dice_.UpTo(20s)) : FailRegistry(machine);
      case 3:
        if (!replicated_) return FailRegistry(machine);
        Note(machine.host.name, "is cut off");
        machine.etcd_link.cut = true;
        return MendWithin(40s, [&machine] { machine.etcd_link.cut = false; });
      case 4:
        return dice_.Percent(50) ? hub_.etcd.Compact() : hub_.etcd.StretchLeases();
      case 5:
        etcd_backups_.push_back(hub_.etcd.Backup());
        return state_backups_.push_back(machine.state);
      default:
        return DamageFiles(machine);
    }
  }

  void DamageFiles(HubMachine& machine) {
    Sensor& sensor = sensors_[dice_.Below(4)];
    const size_t damage = dice_.Below(5);
    if (damage == 0) machine.folder.is_missing = true;
    if (damage == 1) machine.folder.files.clear();
    if (damage == 2) machine.folder.unreadable.insert(sensor.name);
    if (damage == 3) machine.folder.files.erase(sensor.name);
    if (damage == 4) {
      config::Peer another{.name = sensor.name};
      dice_.Fill(another.fingerprint.bytes).value();
      machine.folder.files[sensor.name] = another;
      if (!replicated_) ++wipes_;
    }
    Note(machine.host.name, "has trouble with its files");
    if (damage < 4 && machine.is_running()) {
      if (plant_ == Plant::kAMissingFileRemoves) machine.Remove(sensor.name, [](const auto&) {});
      if (plant_ == Plant::kAMissingFileWipesKeys) machine.node().ChangePeers({sensor.name}, {});
    }
    machine.ReadFiles();
    MendWithin(20s, [this, &machine] {
      machine.folder = {files_};
      machine.ReadFiles();
    });
  }

  void LoseState(HubMachine& machine) {
    machine.Kill();
    machine.state = dice_.Percent(50) ? Any(state_backups_) : HubMachine::State();
    Note(machine.host.name, "has lost its state");
    MendWithin(10s, [&machine] { machine.Start(); });
  }

  void FailRegistry(HubMachine& machine) {
    constexpr std::array kFolders{config::kJoined, config::kUses, config::kInvitations};
    const size_t failure = dice_.Below(5);
    if (failure < kFolders.size()) machine.records.unreadable = kFolders[failure].prefix;
    machine.records.refuses_writes = failure == 3;
    machine.records.hides_success = failure == 4;
    Note(machine.host.name, "has trouble with its registry");
    machine.ReadFiles();
    MendWithin(30s, [&machine] {
      machine.records = {std::move(machine.records.records)};
      machine.ReadFiles();
    });
  }

  void MendAll() {
    while (!mends_.empty()) mends_.extract(mends_.begin()).mapped()();
  }

  void SetLoss(size_t percent) {
    for (HubMachine& machine : hub_.machines) machine.etcd_link.loss_percent = percent;
  }

  void WorkFor(int steps) {
    for (; steps > 0; --steps, Pass(dice_.UpTo(2s))) Work();
  }

  // The clocks leap by less than a day, so only that replica loses the record of its heartbeat.
  void CutOffForDays() {
    MendAll();
    HubMachine& machine = Any(hub_.machines);
    Note(machine.host.name, "is cut off for days");
    machine.etcd_link.cut = true;
    for (int leap = 0; leap < 4; ++leap) {
      hub_.world.time.Skip(18h);
      Pass(10s);
      WorkFor(6);
    }
    machine.etcd_link.cut = false;
  }

  // A replica that is behind cannot know so until it hears from one that is not. So, as the manual
  // says, the operator starts those first.
  void LoseEtcd() {
    const auto saved = [](const HubMachine& machine) {
      return machine.state.snapshot ? machine.state.snapshot->count : 0;
    };
    SetLoss(0);
    hub_.etcd.Stop();
    Pass(25s);
    int64_t best = 0;
    for (const HubMachine& machine : hub_.machines) best = std::max(best, saved(machine));
    if (best < std::stoll("0" + hub_.etcd.ValueOf("/fleet/count"))) {  // It is the only copy.
      hub_.etcd.Start();
      return SetLoss(2);
    }
    const bool emptied = dice_.Percent(50);
    Note("etcd", emptied ? "is emptied" : "is restored from a backup");
    hub_.etcd.Replace(emptied ? PretendEtcd::Data() : Any(etcd_backups_), dice_.Percent(50));
    for (HubMachine& machine : hub_.machines) {
      if (dice_.Percent(40)) machine.Kill();
    }
    MendAll();
    for (HubMachine& machine : hub_.machines) {
      machine.Start();
      machine.etcd_link.cut = saved(machine) < best;
    }
    hub_.etcd.Start();
    Pass(15s);
    for (HubMachine& machine : hub_.machines) machine.etcd_link.cut = false;
    for (int tries = 0; tries < 20 && !hub_.AllServe(); ++tries, Pass(3s)) {
      WorkFor(2);
      HubMachine& machine = Any(hub_.machines);
      machine.replica().registry().Restore([this, &machine](const Result<bool>& restored) {
        if (restored && *restored) Note(machine.host.name, "has put its snapshot back");
      });
    }
    if (!hub_.AllServe()) Break("the replicas did not recover", "etcd");
    SetLoss(2);
  }

  void HealAndCheckEveryone() {
    MendAll();
    SetLoss(0);
    for (HubMachine& machine : hub_.machines) {
      machine.folder = {files_};
      machine.ReadFiles();
    }
    Pass(100s);  // A sensor that was refused waits a minute.
    if (!hub_.AllServe()) return Break("the replicas did not recover", "at the end");
    for (const Sensor& rotates : {sensors_[0], sensors_[1]}) {
      const auto agree = [&] {
        const std::optional<server::Key> key = rotates.host.RotatingKey("hub");
        return key && std::ranges::all_of(hub_.machines, [&](const HubMachine& machine) {
                 return machine.node().FindPeer(rotates.name).value()->rotating_key.Is(key->id);
               });
      };
      if (rotates.standing == Standing::kMember && !hub_.world.time.RunFor(10s, agree)) {
        Break("rotation did not converge", rotates.name);
      }
    }
    for (Sensor& sensor : sensors_) {
      if (sensor.invitation && sensor.IsServedBy(hub_.machines[0])) CountUse(sensor);
      if (sensor.standing != Standing::kMember && sensor.standing != Standing::kRemoved) continue;
      const size_t before = keys_.size();
      MakeKey(sensor, Any(hub_.machines));
      Pass(500ms);
      if (sensor.standing == Standing::kMember && keys_.size() == before) {
        Break(kPeerLost, sensor.name + " made no key");
      }
    }
    for (size_t left = keys_.size(); left > 0; --left, Pass(100ms)) ClaimKey(Any(hub_.machines));
  }

  // First, so that they outlast the world's last jobs.
  std::deque<Sensor> sensors_;    // The first four were added by hand.
  std::set<size_t> turned_away_;  // They try the next invitation.
  std::vector<WaitingKey> keys_;
  std::vector<config::SecretHash> invitations_;
  std::map<config::SecretHash, std::set<std::string>> users_;
  std::set<std::string_view> broken_;
  int wipes_ = 0;

  Hub hub_;
  Dice& dice_ = hub_.world.dice;
  const bool replicated_;
  const Plant plant_;
  std::map<std::string, config::Peer> files_;  // What a sync or a backup puts back.
  std::multimap<async::Time, async::Job> mends_;
  std::vector<PretendEtcd::Data> etcd_backups_{hub_.etcd.Backup()};
  std::vector<HubMachine::State> state_backups_{{}};
  std::vector<async::Handle> calls_;
};

void ExpectMembersKept(int machines, size_t seeds_by_default, std::vector<std::string> events) {
  const std::vector<uint64_t> seeds = Seeds(seeds_by_default);
  std::map<std::string, int> counts;
  for (const uint64_t seed : seeds) {
    MembersTrial trial(machines, seed);
    EXPECT_THAT(trial.Run(), testing::IsEmpty()) << "replay with PQKX_SIMULATION_SEED=" << seed;
    if (seeds.size() == 1) std::cout << trial.log();
    for (const auto& [event, count] : trial.counts) counts[event] += count;
  }
  if (seeds.size() < seeds_by_default) return;
  events.insert(events.end(), {"has joined", "finds its invitation spent", "has been removed",
                               "is refused", "has had a key claimed"});
  for (const std::string& event : events) EXPECT_GT(counts[event], 0) << event;
}

TEST(Members, NoScheduleRevivesOrLosesAPeerOfReplicas) {
  ExpectMembersKept(3, 6,
                    {"has been added again", "has lost its state", "is cut off for days",
                     "is emptied", "is restored from a backup", "has put its snapshot back"});
}

TEST(Members, NoScheduleRevivesOrLosesAPeerOfOneDaemon) {
  ExpectMembersKept(1, 6, {"has trouble with its registry"});
}

bool IsCaught(Plant plant, std::string_view promise) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    if (MembersTrial(3, seed, plant).Run().contains(promise)) return true;
  }
  return false;
}

TEST(Members, EachPlantedFaultIsCaught) {
  EXPECT_TRUE(IsCaught(Plant::kEtcdDropsRemovals, kRevived));
  EXPECT_TRUE(IsCaught(Plant::kEtcdIgnoresTheCount, kOverspent));
  EXPECT_TRUE(IsCaught(Plant::kSnapshotsLackPeers, kPeerLost));
  EXPECT_TRUE(IsCaught(Plant::kAMissingFileRemoves, kPeerLost));
  EXPECT_TRUE(IsCaught(Plant::kAMissingFileWipesKeys, kKeyLost));
}

}  // namespace
}  // namespace pqkx::simulation
