// What replicas do when one lacks the file of a peer.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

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

void SetFilesMissing(HubMachine& machine, bool missing) {
  machine.folder.is_missing = missing;
  machine.ReadFiles();
}

TEST(Replicated, ASuspensionOnlyPutsOffAClaimThatIsUnderWay) {
  Replicas replicas;
  const std::vector<KeyId> instant = replicas.Hold({{1}}, 16);
  HubMachine& machine = replicas.machines[1];
  int put_off = 0;
  for (size_t round = 0; round < instant.size(); ++round) {
    const std::vector keys{replicas.Put(0, 1h), instant[round]};
    std::optional<Status> claimed;
    replicas[1].store().Take(replicas.peer, {keys, "job", round % 2 == 0 ? "" : "request"},
                             [&](const auto& got) { claimed = got ? Status() : got.error(); });
    replicas.time.RunFor(round / 2 * 1ms);
    SetFilesMissing(machine, true);
    if (round % 4 < 2) SetFilesMissing(machine, false);
    replicas.time.RunFor(1min, [&] { return claimed.has_value(); });
    if (!claimed.value()) {
      ++put_off;
      EXPECT_EQ(claimed->error().reason(), Reason::kUnavailable);
    }
    for (const KeyId& key : keys) EXPECT_EQ(replicas.Claims(2, key), !*claimed) << round;
    SetFilesMissing(machine, false);
    for (const KeyId& key : keys) EXPECT_FALSE(replicas.Claims(1, key));
  }
  EXPECT_GT(put_off, 8);
}

TEST(Replicated, ASuspensionDoesNotPutBackAKeyThatARepeatedClaimHasGivenOut) {
  Replicas replicas;
  const KeyId key = replicas.Put(0, 1h);
  replicas.time.RunFor(1s);
  const auto ask = [&](int number, std::optional<bool>& got) {
    replicas[number].store().Take(replicas.peer, {{key}, "job", "request"},
                                  [&got](const auto& keys) { got = static_cast<bool>(keys); });
  };
  std::optional<bool> first, repeat;
  const std::string unclaimed = replicas.etcd.ValueOf("/keys/");
  ask(1, first);
  replicas.time.RunFor(1s, [&] { return replicas.etcd.ValueOf("/keys/") != unclaimed; });
  SetFilesMissing(replicas.machines[1], true);
  replicas.machines[1].Pause(1s);
  ask(2, repeat);
  replicas.time.RunFor(10s);
  EXPECT_EQ(first, false);
  EXPECT_EQ(repeat, true);
  EXPECT_THAT(replicas.Refusal(0, key), HasSubstr("claimed already"));
}

TEST(Replicated, ARemovalPutsBackNoKeyOfAClaimThatIsUnderWay) {
  Replicas replicas;
  const KeyId key = replicas.Put(1, 1h);
  const std::string unclaimed = replicas.etcd.ValueOf("/keys/");
  replicas[1].store().Take(replicas.peer, {{key}, "job"},
                           [](const auto& keys) { EXPECT_FALSE(keys); });
  replicas.time.RunFor(1s, [&] { return replicas.etcd.ValueOf("/keys/") != unclaimed; });
  replicas[1].store().Drop(replicas.peer);
  replicas.time.RunFor(10s);
  EXPECT_FALSE(replicas.Claims(0, key));
}

}  // namespace
}  // namespace pqkx::simulation
