// Replicas under random schedules of faults.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;

// Applications put keys, and claim each many times over and for long after, while all else fails.
class ReplicaTrial {
 public:
  explicit ReplicaTrial(uint64_t seed) : replicas_(seed) {}

  std::set<std::string> Run(bool plant_fault = false) {
    if (plant_fault) replicas_.etcd.ignores_conditions_on = "/claims/";
    PlantTree();
    for (auto& machine : replicas_.machines) machine.etcd_link = {20ms, 3};
    for (const async::Time end = time_.Now() + 12min; time_.Now() < end;) {
      dice_.Percent(3) ? CauseFault() : UseKeys();
      time_.RunFor(dice_.UpTo(1500ms), [this] {
        const auto leads = [](const auto& machine) {
          return machine.replica().cluster().starts_rotations();
        };
        if (std::ranges::count_if(replicas_.machines, leads) > 1) broken_.insert("two lead");
        return false;
      });
    }
    for (auto& machine : replicas_.machines) machine.etcd_link.loss_percent = 0;
    time_.RunFor(3min);
    if (!replicas_.AllServe()) broken_.insert("one did not recover");
    for (Made& made : made_) {
      Claim(made, "last");
      time_.RunFor(200ms);
      if (made.claimers.empty() && !made.unsure) broken_.insert("lost");
    }
    return broken_;
  }

  size_t claimed() const {
    return std::ranges::count_if(made_, [](const Made& made) { return !made.claimers.empty(); });
  }

 private:
  struct Made {
    server::Key key;
    std::set<std::string> claimers;
    bool unsure = false;  // A claim had no sure answer, and its application gave up.
  };

  void PlantTree() {
    TreeRoot root{KeyId{{1, 2, 3, 4}}};
    tree_.emplace(TreeRoot{root.rotation});
    replicas_[0].store().Plant(replicas_.peer,
                               {std::move(root), replicas_.machines[0].machine.Now() + 1h},
                               replicas_.quota, [](const Status& planted) { planted.value(); });
    time_.RunFor(1s);
  }

  void CauseFault() {
    const int number = dice_.Below(Replicas::kCount);
    auto& machine = replicas_.machines[number];
    switch (dice_.Below(5)) {
      case 0:
        return replicas_.Restart(number);
      case 1:
        return machine.Pause(dice_.UpTo(40s));
      case 2:
        machine.etcd_link.cut = true;
        return time_.After(dice_.UpTo(40s), [&machine] { machine.etcd_link.cut = false; });
      case 3:
        return replicas_.etcd.Compact();
      default:
        return replicas_.etcd.StretchLeases();
    }
  }

  void UseKeys() {
    if (dice_.Percent(15)) {
      InstantKey key = tree_->Make("job", 32).value();
      made_.push_back({{key.id, std::move(key.secret)}});
    } else if (dice_.Percent(30) || made_.empty()) {
      const int number = dice_.Below(Replicas::kCount);
      const auto key = std::make_shared<server::Key>(replicas_.NewKey(number, 1h));
      replicas_[number].store().Put(replicas_.peer, "job",
                                    {key->id, key->secret.Clone(), key->expires}, replicas_.quota,
                                    [this, key](const Status& stored) {
                                      if (stored) made_.push_back({std::move(*key)});
                                    });
    } else {
      Made& made = dice_.Percent(40) ? made_.back() : made_[dice_.Below(made_.size())];
      for (int racer = 0; racer < 2; ++racer) Claim(made, std::to_string(++requests_));
    }
  }

  void Claim(Made& made, const std::string& request) {
    replicas_[dice_.Below(Replicas::kCount)].store().Take(
        replicas_.peer, {{made.key.id}, "job", request},
        [this, &made, request, asked = time_.Now()](const auto& keys) {
          if (!keys) {
            const bool sure = keys.error().reason() == Reason::kNotFound;
            made.unsure |= !sure && time_.Now() != asked;
            return;
          }
          made.claimers.insert(request);
          if (made.claimers.size() > 1) broken_.insert("claimed twice");
          if (!ConstantTimeEqual(keys->front().secret.Expose(), made.key.secret.Expose())) {
            broken_.insert("altered");
          }
        });
  }

  std::deque<Made> made_;
  std::set<std::string> broken_;
  Replicas replicas_;
  PretendTime& time_ = replicas_.time;
  Dice& dice_ = replicas_.dice;
  std::optional<KeyTree> tree_;
  int requests_ = 0;
};

TEST(Replicated, NoScheduleOfFaultsDoublesOrLosesAKey) {
  for (const uint64_t seed : Seeds(5)) {
    ReplicaTrial trial(seed);
    EXPECT_THAT(trial.Run(), testing::IsEmpty()) << "seed " << seed;
    EXPECT_GT(trial.claimed(), 100U);
  }
}

TEST(Replicated, TheTrialNoticesAnEtcdThatForgetsClaims) {
  EXPECT_THAT(ReplicaTrial(1).Run(/*plant_fault=*/true), testing::Contains("claimed twice"));
}

// A real sensor and three replicas make keys for each other, through rotations every few seconds,
// while replicas lose power one by one and all at once.
class ReplicatedPairTrial {
 public:
  enum class Plant { kNothing, kDisksForget, kClaimsRace, kReservationsRace };

  explicit ReplicatedPairTrial(uint64_t seed, Plant plant = Plant::kNothing)
      : hub_(3, seed), plant_(plant) {
    sensor_.Kill();
    sensor_.disk.lasts = true;
    sensor_.Start();
    const bool hub_calls = seed % 2 == 0;
    config::Peer sensor = hub_calls ? sensor_.AsCalled(15s) : sensor_.AsPeer();
    config::Peer hub = hub_.AsCalled();
    if (!hub_calls) hub.rotate = 15s;
    hub.instant = true;
    sensor.instant = hub_calls;
    hub_.SetPeer(sensor);
    sensor_.SetPeer(hub);
    if (plant == Plant::kClaimsRace) hub_.etcd.ignores_conditions_on = "/claims/";
    if (plant == Plant::kReservationsRace) hub_.etcd.ignores_conditions_on = "/own/";
  }

  std::set<std::string> Run() {
    for (auto& machine : hub_.machines) machine.etcd_link = {20ms, 2};
    for (const async::Time end = time_.Now() + 8min; time_.Now() < end;) {
      dice_.Percent(4) ? CauseFault() : dice_.Percent(40) || made_.empty() ? Make() : ClaimOne();
      time_.RunFor(dice_.UpTo(1500ms));
    }
    for (auto& machine : hub_.machines) machine.etcd_link.loss_percent = 0;
    time_.RunFor(2min);
    if (!hub_.AllServe()) broken_.insert("one did not recover");
    for (Made& made : made_) {
      Claim(made, "last");
      time_.RunFor(200ms);
      if (made.claimers.empty() && !made.unsure) broken_.insert("lost");
    }
    calls_.clear();
    return broken_;
  }

  size_t InstantKeysClaimed(bool by_hub) const {
    return std::ranges::count_if(made_, [by_hub](const Made& made) {
      return made.instant && made.for_hub == by_hub && !made.claimers.empty();
    });
  }
  std::string Story() const {
    std::string story = hub_.world.log;
    for (const Made& made : made_) story += made.key.id.ToHex();
    return story;
  }
  int all_stopped = 0;

 private:
  struct Made {
    server::Key key;
    bool for_hub;
    bool instant;
    std::set<std::string> claimers;
    int claims_started = 0;
    bool unsure = false;  // A claim had no sure answer, and its application gave up.
  };

  void CutPower(HubMachine& machine, async::Duration away) {
    if (!machine.is_up()) return;
    machine.Kill();
    plant_ == Plant::kDisksForget ? machine.host.disk.Lose() : machine.host.disk.Boot();
    time_.After(away, [&machine] { machine.Start(); });
  }

  void CauseFault() {
    HubMachine& machine = hub_.machines[dice_.Below(3)];
    switch (dice_.Below(7)) {
      case 0:
        ++all_stopped;
        for (HubMachine& each : hub_.machines) CutPower(each, dice_.UpTo(20s));
        return;
      case 1:
        return CutPower(machine, dice_.UpTo(60s));
      case 2:
        return machine.Pause(dice_.UpTo(20s));
      case 3:
        machine.etcd_link.cut = true;
        return time_.After(dice_.UpTo(20s), [&machine] { machine.etcd_link.cut = false; });
      case 4:
        machine.host.disk.broken = true;
        return time_.After(dice_.UpTo(20s), [&machine] { machine.host.disk.broken = false; });
      case 5:
        sensor_.CutPower();
        return sensor_.Start();
      default:
        return dice_.Percent(50) ? hub_.etcd.Compact() : hub_.etcd.StretchLeases();
    }
  }

  // Every replica at the same moment, so that they race for leaves.
  void Make() {
    if (dice_.Percent(70)) return MakeAt(sensor_.api(), /*for_hub=*/true);
    for (const HubMachine& machine : hub_.machines) {
      if (machine.is_running()) MakeAt(machine.api(), /*for_hub=*/false);
    }
  }

  void MakeAt(server::KeyApi& api, bool for_hub) {
    calls_.push_back(
        api.Create({"test"}, {for_hub ? "hub" : "sensor", "job"}, {1h, 1min, dice_.Percent(15)},
                   [this, for_hub](Result<server::CreatedKey> created) {
                     if (!created) return;
                     const std::string leaf = created->key.id.ToHex().substr(0, 14);
                     if (!leaves_.emplace(for_hub, leaf).second)
                       broken_.insert("a leaf was made twice");
                     made_.push_back({std::move(created->key), for_hub, created->instant});
                   }));
  }

  void ClaimOne() {
    Made& made = dice_.Percent(40) ? made_.back() : made_[dice_.Below(made_.size())];
    for (int racer = 0; racer < 2; ++racer) Claim(made, std::to_string(++requests_));
  }

  void Claim(Made& made, const std::string& request) {
    const HubMachine& machine = hub_.machines[dice_.Below(3)];
    if (made.for_hub && !machine.is_running()) return;
    const auto hear = [this, &made, request, asked = time_.Now()](const Result<server::Key>& key) {
      if (!key) {
        // Only these can have spent the key. By the last, nothing is wrong any more.
        const std::string& why = key.error().message();
        made.unsure |= key.error().reason() != Reason::kNotFound && time_.Now() != asked &&
                       request != "last" && why.find("sealing key") == std::string::npos;
        // An application would throw its message away, so it is lost even if it comes back.
        if (why.find("does not hold") != std::string::npos && made.claims_started <= 2 &&
            made.claimers.empty() && !made.unsure) {
          broken_.insert("denied");
        }
        return;
      }
      made.claimers.insert(request);
      if (made.claimers.size() > 1) broken_.insert("claimed twice");
      if (!ConstantTimeEqual(key->secret.Expose(), made.key.secret.Expose())) {
        broken_.insert("altered");
      }
    };
    ++made.claims_started;
    (made.for_hub ? machine.api() : sensor_.api())
        .Claim({"test"}, {made.for_hub ? "sensor" : "hub", "job"}, made.key.id.ToHex(), request,
               hear);
  }

  std::deque<Made> made_;
  std::set<std::pair<bool, std::string>> leaves_;
  std::set<std::string> broken_;
  Hub hub_;
  const Plant plant_;
  PretendTime& time_ = hub_.world.time;
  Dice& dice_ = hub_.world.dice;
  Host& sensor_ = hub_.world.Add("sensor");
  std::vector<async::Handle> calls_;
  int requests_ = 0;
};

TEST(Replicated, NoScheduleOfPowerCutsLosesAKeyOrUsesALeafTwice) {
  int all_stopped = 0;
  for (const uint64_t seed : Seeds(4)) {
    ReplicatedPairTrial trial(seed);
    EXPECT_THAT(trial.Run(), testing::IsEmpty()) << "seed " << seed;
    for (const bool by_hub : {false, true}) EXPECT_GT(trial.InstantKeysClaimed(by_hub), 20U);
    all_stopped += trial.all_stopped;
  }
  EXPECT_GT(all_stopped, 0);
}

TEST(Replicated, ASeedReplaysThatTrialWithTheSameKeys) {
  const auto story_of = [](uint64_t seed) {
    ReplicatedPairTrial trial(seed);
    trial.Run();
    return trial.Story();
  };
  const std::string story = story_of(1);
  EXPECT_TRUE(story_of(1) == story);
  EXPECT_FALSE(story_of(3) == story);
}

TEST(Replicated, ThatTrialNoticesAPlantedFaultOfEachKind) {
  using enum ReplicatedPairTrial::Plant;
  for (const auto& [plant, seen] :
       {std::pair(kDisksForget, "lost"), std::pair(kClaimsRace, "claimed twice"),
        std::pair(kReservationsRace, "a leaf was made twice")}) {
    EXPECT_THAT(ReplicatedPairTrial(1, plant).Run(), testing::Contains(seen));
  }
}

}  // namespace
}  // namespace pqkx::simulation
