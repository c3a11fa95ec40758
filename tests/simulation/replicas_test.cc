// What replicas do with keys, each by a clock of its own. tests/e2e has the real etcd.
#include <gmock/gmock.h>

#include "simulation/hub.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;

// Their stores are used directly, since thousands of handshakes would be slow.
class Replicas : public Hub {
 public:
  static constexpr int kCount = 3;

  explicit Replicas(uint64_t seed = 1) : Hub(kCount, seed) {
    SetPeer({.name = "pi"});
    time.RunFor(2s);
  }

  void Restart(int number) {
    machines[number].Kill();
    machines[number].Start();
  }

  replica::Replica& operator[](int number) { return machines[number].replica(); }

  server::Key NewKey(int number, async::Duration lifetime) {
    server::Key key{{}, SecretBytes(32), machines[number].machine.Now() + lifetime};
    dice.Fill(key.id.bytes).value();
    dice.Fill(key.secret.Expose()).value();
    return key;
  }

  KeyId Put(int number, async::Duration lifetime) {
    server::Key key = NewKey(number, lifetime);
    const KeyId id = key.id;
    std::optional<Status> stored;
    (*this)[number].store().Put(peer, "job", std::move(key), quota,
                                [&](const Status& status) { stored = status; });
    time.RunFor(1min, [&] { return stored.has_value(); });
    stored.value().value();
    return id;
  }

  bool Claims(int number, const KeyId& id) {
    std::optional<bool> claimed;
    (*this)[number].store().Take(peer, {{id}, "job"},
                                 [&](const auto& keys) { claimed = static_cast<bool>(keys); });
    time.RunFor(1min, [&] { return claimed.has_value(); });
    return claimed.value();
  }

  PretendTime& time = world.time;
  Dice& dice = world.dice;
  const server::PeerId peer = server::PeerIdOf("pi");
  const server::KeyStore::Quota quota{10'000, 10'000};
};

TEST(Replicated, AKeyExpiresOnTimeAtEveryClockThoughEtcdKeepsIt) {
  Replicas replicas;
  const std::array keys{replicas.Put(0, 20min), replicas.Put(0, 20min), replicas.Put(2, 20min),
                        replicas.Put(2, 20min)};
  replicas.time.RunFor(10min);
  replicas.Restart(1);
  replicas.time.RunFor(10min - 3s);  // The fastest clock gains half a second.
  replicas.etcd.StretchLeases();
  EXPECT_TRUE(replicas.Claims(1, keys[0]) && replicas.Claims(0, keys[2]));
  replicas.time.RunFor(3s);
  EXPECT_FALSE(replicas.Claims(1, keys[1]) || replicas.Claims(0, keys[3]));
  EXPECT_EQ(replicas.etcd.Count("/keys/"), 4U);
  replicas.time.RunFor(25min);
  EXPECT_EQ(replicas.etcd.Count("/keys/"), 0U);
}

TEST(Replicated, SealingKeysAreReplacedAndKeptOnlyWhileARecordNeedsThem) {
  Replicas replicas;
  const replica::SealingId first = replicas[0].cluster().ring.current.value();
  const KeyId lasting = replicas.Put(0, 2h);
  replicas.time.RunFor(35min);
  replicas.Restart(2);
  replicas.time.RunFor(10s);
  for (int number = 0; number < Replicas::kCount; ++number) {
    const replica::KeyRing& ring = replicas[number].cluster().ring;
    EXPECT_EQ(ring.keys.size(), 2U);
    EXPECT_TRUE(ring.keys.contains(first) && ring.current != first);
  }
  EXPECT_TRUE(replicas.Claims(2, lasting));
  replicas.time.RunFor(1min);
  for (int number = 0; number < Replicas::kCount; ++number) {
    EXPECT_FALSE(replicas[number].cluster().ring.keys.contains(first));
  }
}

TEST(Replicated, OneThatWasCutOffWhileTheOthersRestartedBringsTheKeysBack) {
  Replicas replicas;
  const KeyId before = replicas.Put(0, 1h);
  replicas.machines[0].etcd_link.cut = true;
  replicas.Restart(1);
  replicas.Restart(2);
  replicas.time.RunFor(20s);
  EXPECT_FALSE(replicas[0].cluster().serving() || replicas.Claims(1, before));
  const KeyId meanwhile = replicas.Put(1, 1h);
  replicas.machines[0].etcd_link.cut = false;
  replicas.time.RunFor(5s);
  EXPECT_TRUE(replicas.Claims(2, before) && replicas.Claims(0, meanwhile));
}

TEST(Replicated, WhenAllRestartTheKeysAreLostAndNewOnesWork) {
  Replicas replicas;
  const KeyId lost = replicas.Put(0, 1h);
  for (int number = 0; number < Replicas::kCount; ++number) replicas.Restart(number);
  EXPECT_TRUE(replicas.time.RunFor(10s, [&] { return replicas.AllServe(); }));
  EXPECT_FALSE(replicas.Claims(1, lost));
  EXPECT_TRUE(replicas.Claims(1, replicas.Put(2, 1h)));
}

TEST(Replicated, AnotherStartsTheRotationsWhileFilesAreMissingAtTheFirst) {
  Replicas replicas;
  Host& sensor = replicas.world.Add("sensor");
  sensor.SetPeer(replicas.AsCalled());
  replicas.SetPeer(sensor.AsCalled(120s));
  const auto leads = [](const HubMachine& each) {
    return each.replica().cluster().starts_rotations();
  };
  for (int trouble = 0; trouble < 2; ++trouble) {
    HubMachine& first = *std::ranges::find_if(replicas.machines, leads);
    first.folder.is_missing = true;
    first.ReadFiles();
    EXPECT_FALSE(replicas.time.RunFor(
        10min, [&] { return std::ranges::count_if(replicas.machines, leads) > 1; }));
    const KeyId id = sensor.RotatingKey("hub").value().id;
    for (const HubMachine& machine : replicas.machines) {
      const auto peer = machine.node().FindPeer("sensor");
      EXPECT_EQ(peer && (*peer)->rotating_key.Is(id), !machine.folder.is_missing);
    }
    EXPECT_EQ(sensor.StatusOf("hub").fault, "");
  }
  EXPECT_LT(std::ranges::count(replicas.world.log, '\n'), 40);  // They do not take turns.
}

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
      case 0:  // One always lives.
        if (replicas_[(number + 1) % Replicas::kCount].cluster().serving())
          replicas_.Restart(number);
        return;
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

}  // namespace
}  // namespace pqkx::simulation
