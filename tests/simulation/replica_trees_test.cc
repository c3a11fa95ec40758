// How replicas hold open trees, and take them out of etcd.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Replicated, ARemovalTakesTheTreesThatOnlyAStoppedReplicaCanRead) {
  Replicas replicas;
  replicas.machines[2].Kill();
  replicas.time.RunFor(11min);
  const KeyId key = replicas.Hold({{1}}, 1).front();
  for (const int number : {0, 1}) replicas.machines[number].Kill();
  replicas.machines[2].Start();
  replicas.time.RunFor(15s);
  ASSERT_THAT(replicas.Refusal(2, key), HasSubstr("start the others"));
  replicas[2].store().Drop(replicas.peer);
  replicas.time.RunFor(30s);
  EXPECT_EQ(replicas.etcd.Count("/open/") + replicas.etcd.Count("/own/"), 0U);
}

TEST(Replicated, AnEndedTreeGoesWithItsClaimsOnceAllAreMadeOrItExpires) {
  Replicas replicas;
  const std::array rotations{KeyId{{1}}, KeyId{{2}}, KeyId{{3}}};
  const std::vector<KeyId> all_claimed = replicas.Hold(rotations[0], 3);
  const std::vector<KeyId> one_left = replicas.Hold(rotations[1], 3);
  replicas.Hold(rotations[2], 0);
  EXPECT_TRUE(replicas.Claims(1, all_claimed[1]) && replicas.Claims(2, one_left[0]));
  replicas.time.RunFor(6min);  // An open tree outlasts its window.
  replicas.Change(1, {.end = {{server::NameOfTree(rotations[0]), 2},
                              {server::NameOfTree(rotations[1]), 3},
                              {server::NameOfTree(rotations[2]), 0}}});
  replicas.time.RunFor(1min);
  EXPECT_EQ(replicas.etcd.Count("/open/"), 2U);
  EXPECT_THAT(replicas[2].store().OpenTrees(replicas.peer).held, testing::IsEmpty());
  EXPECT_THAT(replicas.Refusal(0, all_claimed[2]), HasSubstr("not valid"));
  EXPECT_THAT(replicas.Refusal(0, all_claimed[0], "other"), HasSubstr("not valid"));

  EXPECT_TRUE(replicas.Claims(2, all_claimed[0]));
  replicas.time.RunFor(29s);  // That claim could still be repeated.
  EXPECT_EQ(replicas.etcd.Count("/claims/"), 3U);
  replicas.time.RunFor(31s);
  EXPECT_EQ(replicas.etcd.Count("/open/") + replicas.etcd.Count("/claims/"), 2U);
  EXPECT_FALSE(replicas.Claims(1, all_claimed[0]));

  replicas.time.RunFor(3min - 1s);
  EXPECT_TRUE(replicas.Claims(0, one_left[2]));
  replicas.time.RunFor(15s);
  EXPECT_THAT(replicas.Refusal(0, one_left[1]), HasSubstr("it has expired"));
  replicas.time.RunFor(1min);
  EXPECT_EQ(replicas.etcd.Count("/open/") + replicas.etcd.Count("/claims/"), 0U);
}

TEST(Replicated, ARemovedPeersTreesGoWithTheirClaims) {
  Replicas replicas;
  EXPECT_TRUE(replicas.Claims(1, replicas.Hold({{1}}, 1).front()));
  replicas[2].store().Drop(replicas.peer);
  replicas.time.RunFor(1s);
  for (HubMachine& machine : replicas.machines) {
    if (machine.replica().cluster().starts_rotations()) machine.Kill();
  }
  replicas.time.RunFor(30s);
  for (const char* part : {"/open/", "/own/", "/claims/"}) EXPECT_EQ(replicas.etcd.Count(part), 0U);
}

TEST(Replicated, ALimitRefusesATreeOrAClaimAndDropsNothing) {
  Replicas replicas;
  replicas.quota.per_peer = 2;
  const std::vector<KeyId> first = replicas.Hold({{1}}, 2);
  const std::vector<KeyId> second = replicas.Hold({{2}}, 1);
  EXPECT_FALSE(replicas.Claims(0, replicas.Hold({{3}}, 1).front()));
  EXPECT_EQ(replicas[1].store().OpenTrees(replicas.peer).held.size(), 2U);

  replicas[0].store().claims().limit = 2;
  EXPECT_TRUE(replicas.Claims(1, first[0]) && replicas.Claims(0, first[1]));
  replicas.time.RunFor(30s);
  EXPECT_THAT(replicas.Refusal(0, second[0]), HasSubstr("the key stays in place"));
  std::vector<std::string> problems;
  replicas[0].store().AddProblems(problems);
  EXPECT_THAT(problems, testing::ElementsAre(HasSubstr("keys_per_peer"), HasSubstr("claims")));
  replicas.Change(0, {.end = {{server::NameOfTree({{1}}), 2}}});
  replicas.time.RunFor(90s);
  EXPECT_TRUE(replicas.Claims(0, second[0]));
}

TEST(Replicated, GivingATreeUpClosesItsReservationsAndCountsEachThatWonTheRace) {
  Replicas replicas;
  const TreeName name = server::NameOfTree({{1}});
  for (int round = 0; round < 10; ++round) {
    replicas.Change(0, {.plant = server::NewTree{{KeyId{{1}}}, 1h}, .use = name});
    replicas.time.RunFor(1s);
    uint32_t reserved = 0;
    for (const int number : {0, 1, 2}) {
      replicas[number].store().Reserve(replicas.peer, name, 10, [&](const auto& block) {
        if (block) reserved = std::max(reserved, block->end);
      });
    }
    replicas.Change(1, {.give_up = {{name}}});
    const uint32_t used = replicas[1].store().OpenTrees(replicas.peer).own.at(0).reserved;
    replicas.time.RunFor(5s);
    EXPECT_EQ(reserved, used);
    replicas.Change(0, {.forget = {name}});
  }
}

// A write that seems to fail may land, and then its tree needs the lease.
TEST(Replicated, APlantingLeavesALeaseOnlyIfItLeavesATree) {
  Replicas replicas;
  const KeyId key = replicas.Hold({{1}}, 1).front();
  replicas.Hold({{1}}, 0);
  replicas.Hold({{1, 0, 0, 0, 1}}, 0);  // The ids of its keys would start alike.
  int failures = 0;
  for (uint8_t number = 2; number < 22; ++number) {
    replicas[1].store().ChangeTrees(
        replicas.peer, {.hold = server::NewTree{{KeyId{{number}}}, 5min}}, replicas.quota,
        [&](const Status& held) { failures += held ? 0 : 1; });
    const size_t leases = replicas.etcd.LeasesThatNeverEnd();
    replicas.time.RunFor(1s, [&] { return replicas.etcd.LeasesThatNeverEnd() > leases; });
    replicas.time.RunFor(replicas.dice.UpTo(8ms));
    replicas.machines[1].etcd_link.cut = true;
    replicas.time.RunFor(8s);
    replicas.machines[1].etcd_link.cut = false;
    replicas.time.RunFor(30s);
  }
  EXPECT_GT(failures, 0);
  EXPECT_LT(replicas.etcd.Count("/open/"), 21U);
  EXPECT_EQ(replicas.etcd.LeasesThatNeverEnd(), replicas.etcd.Count("/open/"));
  EXPECT_TRUE(replicas.Claims(2, key));
}

}  // namespace
}  // namespace pqkx::simulation
