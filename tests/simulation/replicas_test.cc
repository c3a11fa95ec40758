// How replicas keep keys, and the sealing keys that open them.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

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
  replicas.KeepNothingOnDisk();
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

TEST(Replicated, WithNothingOnDiskTheKeysAreLostWhenAllRestartAndNewOnesWork) {
  Replicas replicas;
  replicas.KeepNothingOnDisk();
  EXPECT_FALSE(replicas[0].store().lasts());
  const KeyId lost = replicas.Put(0, 1h);
  replicas.RestartAll();
  EXPECT_THAT(replicas.Refusal(1, lost), HasSubstr("does not hold"));
  EXPECT_TRUE(replicas.Claims(1, replicas.Put(2, 1h)));
}

TEST(Replicated, TheStoreLastsOnlyIfEveryReplicasDoes) {
  Replicas replicas;
  EXPECT_TRUE(replicas[0].store().lasts());
  replicas.machines[2].host.disk.lasts = false;
  replicas.Restart(2);
  replicas.time.RunFor(10s);
  EXPECT_FALSE(replicas[0].store().lasts());
}

TEST(Replicated, KeysOutlastDaysInWhichAllAreStoppedAndAreStillGivenOutOnce) {
  Replicas replicas;
  const std::array keys{replicas.Put(0, 7 * 24h), replicas.Put(1, 7 * 24h)};
  const std::vector<KeyId> instant = replicas.Hold({{1}}, 2);
  EXPECT_TRUE(replicas.Claims(2, keys[0]) && replicas.Claims(2, instant[0]));
  replicas.RestartAll(25h);
  EXPECT_FALSE(replicas.Claims(0, keys[0]));
  EXPECT_THAT(replicas.Refusal(0, instant[0]), HasSubstr("claimed already"));
  EXPECT_TRUE(replicas.Claims(0, keys[1]) && replicas.Claims(1, instant[1]));
}

// The third knows how old the first sealing key really is, and the others do not.
TEST(Replicated, AKeyDoesNotEndEarlyWhenAClockThatStoodStillIsPutRight) {
  Replicas replicas;
  const KeyId before = replicas.Put(0, 2h);
  replicas.machines[2].etcd_link.cut = true;
  for (const int number : {0, 1}) replicas.machines[number].Kill();
  replicas.time.RunFor(30min);
  for (const int number : {0, 1}) replicas.machines[number].Start();
  replicas.time.RunFor(10s);
  const KeyId after = replicas.Put(0, 5min);
  replicas.machines[2].etcd_link.cut = false;
  replicas.time.RunFor(4min);
  EXPECT_TRUE(replicas.Claims(2, after) && replicas.Claims(1, before));
}

TEST(Replicated, AClaimIsPutOffWhileOnlyAStoppedReplicaHasItsSealingKey) {
  Replicas replicas;
  replicas.machines[0].Kill();
  replicas.time.RunFor(11min);
  const KeyId key = replicas.Put(1, 1h);
  for (const int number : {1, 2}) replicas.machines[number].Kill();
  replicas.machines[0].Start();
  replicas.time.RunFor(15s);
  EXPECT_THAT(replicas.Refusal(0, key), HasSubstr("start the others"));
  replicas.machines[1].Start();
  replicas.time.RunFor(5s);
  EXPECT_TRUE(replicas.Claims(0, key));
}

TEST(Replicated, ABrokenDiskRefusesNewKeysThereAndLosesNone) {
  Replicas replicas;
  const KeyId before = replicas.Put(1, 1h);
  replicas.machines[1].host.disk.broken = true;
  replicas.time.RunFor(11min);
  EXPECT_FALSE(replicas.TryToPut(1, 1h));
  const KeyId meanwhile = replicas.Put(0, 1h);
  EXPECT_TRUE(replicas.Claims(1, before));
  replicas.machines[1].host.disk.broken = false;
  replicas.time.RunFor(10s);
  const KeyId after = replicas.Put(1, 1h);
  for (const int number : {0, 2}) replicas.machines[number].Kill();
  replicas.Restart(1);
  replicas.time.RunFor(15s);
  EXPECT_TRUE(replicas.Claims(1, meanwhile) && replicas.Claims(1, after));
}

}  // namespace
}  // namespace pqkx::simulation
