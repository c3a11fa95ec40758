// A hub that was one daemon becomes replicas while keys wait in its store.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// The first machine runs alone, with a store that lasts.
class GrowingHub : public Hub {
 public:
  explicit GrowingHub(uint64_t seed = 1) : Hub(3, seed) {
    for (HubMachine& machine : machines) {
      machine.Kill();
      machine.host.disk.Lose();
      machine.state = {};
    }
    etcd.Replace({}, /*bump_revision=*/true);
    machines[0].set_etcd(nullptr);
    machines[0].Start();
    sensor.Kill();
    sensor.disk.lasts = true;
    sensor.Start();
    config::Peer hub = AsCalled();
    hub.rotate = 1h;
    hub.instant = true;
    SetPeer(sensor.AsPeer());
    sensor.SetPeer(hub);
    time.RunFor(10s);
  }

  server::Key Make(server::KeyApi& api, const std::string& peer, bool fresh = false) {
    std::optional<Result<server::CreatedKey>> made;
    const async::Handle call = api.Create({"test"}, {peer, "job"}, {3h, 1min, fresh},
                                          [&](auto created) { made.emplace(std::move(created)); });
    time.RunFor(2min, [&] { return made.has_value(); });
    server::CreatedKey created = std::move(made.value()).value();
    EXPECT_EQ(created.instant, !fresh);
    return std::move(created.key);
  }
  server::Key Make(bool fresh = false) { return Make(sensor.api(), "hub", fresh); }

  Status Claim(server::KeyApi& api, const std::string& peer, const server::Key& key,
               const std::string& request = "") {
    std::optional<Status> claimed;
    api.Claim({"test"}, {peer, "job"}, key.id.ToHex(), request,
              [&](const Result<server::Key>& got) {
                claimed = got ? Status() : got.error();
                EXPECT_TRUE(!got || ConstantTimeEqual(got->secret.Expose(), key.secret.Expose()));
              });
    time.RunFor(1min, [&] { return claimed.has_value(); });
    return claimed.value();
  }
  Status Claim(int number, const server::Key& key, const std::string& request = "") {
    return Claim(machines[number].api(), "sensor", key, request);
  }
  bool IsGone(int number, const server::Key& key) {
    const Status claimed = Claim(number, key);
    return !claimed && claimed.error().reason() == Reason::kNotFound;
  }

  void BecomeReplicas() {
    machines[0].Kill();
    machines[0].set_etcd(&etcd);
    for (HubMachine& machine : machines) machine.Start();
  }

  PretendTime& time = world.time;
  Host& sensor = world.Add("sensor");
};

TEST(Carried, KeysOfEveryKindAreGivenOutOnceAtAnyReplica) {
  GrowingHub hub;
  std::vector<server::Key> waiting, spent;
  waiting.push_back(hub.Make());
  hub.time.RunFor(61min);  // Its tree ends.
  for (int number = 0; number < 140; ++number) {
    (number % 3 == 0 ? spent : waiting).push_back(hub.Make(/*fresh=*/number < 100));
  }
  for (const server::Key& key : spent) EXPECT_TRUE(hub.Claim(0, key));
  const server::Key repeated = hub.Make();
  EXPECT_TRUE(hub.Claim(0, repeated, "request"));
  const server::Key for_sensor = hub.Make(hub.machines[0].api(), "sensor");

  hub.sensor.link().cut = true;
  hub.BecomeReplicas();
  hub.time.RunFor(10s);
  EXPECT_TRUE(hub.Claim(1, repeated, "request") && hub.IsGone(2, repeated));
  hub.machines[0].Kill();
  waiting.push_back(hub.Make());
  EXPECT_TRUE(hub.Claim(1, hub.Make()));

  hub.sensor.link().cut = false;
  hub.time.RunFor(65min);  // Both hosts move on to new trees.
  for (const server::Key& key : spent) EXPECT_TRUE(hub.IsGone(1, key));
  for (const server::Key& key : waiting) EXPECT_TRUE(hub.Claim(1, key) && hub.IsGone(2, key));
  EXPECT_TRUE(hub.Claim(hub.sensor.api(), "hub", for_sensor));

  hub.machines[0].set_etcd(nullptr);
  hub.machines[0].Start();
  for (const server::Key& key : waiting) EXPECT_TRUE(hub.IsGone(0, key));
  hub.machines[1].Remove("sensor", [](const Result<bool>& removed) { removed.value(); });
  hub.time.RunFor(1min);
  EXPECT_EQ(hub.etcd.Count("/parts/") + hub.etcd.LeasesThatNeverEnd(), 0U);
}

TEST(Carried, AClaimIsPutOffAtEveryReplicaUntilItsKeyIsInEtcd) {
  GrowingHub hub;
  const std::array keys{hub.Make(), hub.Make(/*fresh=*/true)};
  hub.machines[0].host.disk.broken = true;  // So it may seal nothing.
  hub.BecomeReplicas();
  hub.time.RunFor(20s);
  ASSERT_TRUE(hub.AllServe());
  for (const int number : {0, 1}) {
    EXPECT_EQ(hub.Claim(number, keys[number]).error().reason(), Reason::kUnavailable);
  }
  std::vector<std::string> problems;
  hub.machines[0].replica().store().AddProblems(problems);
  EXPECT_THAT(problems, testing::ElementsAre(HasSubstr("still carrying")));
  hub.machines[0].host.disk.broken = false;
  hub.time.RunFor(10s);
  for (const server::Key& key : keys) EXPECT_TRUE(hub.Claim(2, key) && hub.IsGone(1, key));
}

// It dies after each kind of write, before its store is wiped.
TEST(Carried, ACrashOnTheWayLosesNoKeyAndBringsNoneBack) {
  for (const char* written : {"/open/", "/parts/", "/keys/"}) {
    GrowingHub hub;
    const std::array keys{hub.Make(), hub.Make(/*fresh=*/true)};
    hub.sensor.link().cut = true;
    hub.BecomeReplicas();
    ASSERT_TRUE(hub.time.RunFor(20s, [&] { return hub.etcd.Count(written) > 0; }));
    hub.machines[0].Kill();
    hub.time.RunFor(10s);
    const std::array before{static_cast<bool>(hub.Claim(1, keys[0])),
                            static_cast<bool>(hub.Claim(1, keys[1]))};
    EXPECT_EQ(before[1], written == std::string("/keys/"));
    hub.time.RunFor(2min);  // The record of a claim goes.
    hub.machines[0].Start();
    hub.time.RunFor(10s);
    for (const int kind : {0, 1}) EXPECT_EQ(hub.IsGone(2, keys[kind]), before[kind]) << written;
    for (const server::Key& key : keys) EXPECT_TRUE(hub.IsGone(0, key));
  }
}

TEST(Carried, OneDaemonAgainGivesOutNoKeyThatItHadBegunToCarry) {
  GrowingHub hub;
  const std::array keys{hub.Make(), hub.Make(/*fresh=*/true)};
  hub.sensor.link().cut = true;
  hub.BecomeReplicas();
  ASSERT_TRUE(hub.time.RunFor(20s, [&] { return hub.etcd.Count("/keys/") > 0; }));
  hub.machines[0].Kill();
  hub.time.RunFor(10s);
  for (const server::Key& key : keys) EXPECT_TRUE(hub.Claim(1, key));
  hub.machines[0].set_etcd(nullptr);
  hub.machines[0].Start();
  for (const server::Key& key : keys) EXPECT_TRUE(hub.IsGone(0, key));
}

TEST(Carried, ASuspendedPeersKeysWaitForItsReturnButNotForAnotherHost) {
  for (const bool is_the_same : {true, false}) {
    GrowingHub hub;
    const server::Key key = hub.Make();
    HubMachine& first = hub.machines[0];
    first.folder.is_missing = true;
    hub.BecomeReplicas();
    hub.time.RunFor(1min);
    EXPECT_FALSE(first.replica().cluster().AnyIsCarrying());
    first.folder.is_missing = false;
    hub.SetPeer(is_the_same ? hub.sensor.AsPeer()
                            : config::Peer{.name = "sensor",
                                           .fingerprint = Fingerprint::Of(AsBytes("other"))});
    hub.time.RunFor(10s);
    EXPECT_EQ(static_cast<bool>(hub.Claim(1, key)), is_the_same);
  }
}

}  // namespace
}  // namespace pqkx::simulation
