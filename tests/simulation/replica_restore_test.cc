// What replicas do when etcd is restored from a backup.
#include <gmock/gmock.h>

#include "simulation/replicas.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Replicated, ARestoredEtcdIsNoticedThoughAllWereStoppedAndOneWasAwayBeforeTheBackup) {
  Replicas replicas;
  const std::array keys{replicas.Put(0, 1h), replicas.Hold({{1}}, 1).front()};
  replicas.machines[0].Kill();
  replicas.time.RunFor(10s);
  const PretendEtcd::Data backup = replicas.etcd.Backup();
  for (const KeyId& key : keys) EXPECT_TRUE(replicas.Claims(1, key));
  replicas.time.RunFor(2s);
  for (const int number : {1, 2}) replicas.machines[number].Kill();
  replicas.etcd.Replace(backup, /*bump_revision=*/true);
  for (const int number : {1, 0}) {
    replicas.machines[number].Start();
    replicas.time.RunFor(15s);
    for (const KeyId& key : keys) EXPECT_THAT(replicas.Refusal(number, key), HasSubstr("no key"));
  }
  EXPECT_TRUE(replicas.Claims(0, replicas.Put(1, 1h)));
}

TEST(Replicated, ARestoreBringsBackNoKeyWhoseSealingKeyHasBeenWipedSince) {
  Replicas replicas;
  const KeyId key = replicas.Put(0, 1h);
  replicas.time.RunFor(12min);
  replicas.machines[0].Kill();
  replicas.time.RunFor(10s);
  const PretendEtcd::Data backup = replicas.etcd.Backup();
  EXPECT_TRUE(replicas.Claims(1, key));
  replicas.time.RunFor(3min);
  ASSERT_EQ(replicas[1].cluster().ring.keys.size(), 1U);
  for (const int number : {1, 2}) replicas.machines[number].Kill();
  replicas.etcd.Replace(backup, /*bump_revision=*/true);
  for (const int number : {1, 0}) {
    replicas.machines[number].Start();
    replicas.time.RunFor(15s);
    EXPECT_THAT(replicas.Refusal(number, key), HasSubstr("no key"));
  }
}

// The first was away at the backup, and cannot tell. The last never has the old key's sealing key.
TEST(Replicated, OneThatStartedAfterTheBackupDeletesAllOfItAndNothingNewer) {
  for (const bool bump_revision : {false, true}) {
    for (const bool stale_one_is_first : {false, true}) {
      Replicas replicas;
      replicas.machines[2].Kill();
      replicas.machines[2].host.disk.Lose();
      const KeyId old = replicas.Put(0, 1h);
      replicas.time.RunFor(12min);
      replicas.machines[0].Kill();
      replicas.time.RunFor(10s);
      const PretendEtcd::Data backup = replicas.etcd.Backup();
      EXPECT_TRUE(replicas.Claims(1, old));
      replicas.time.RunFor(3min);
      replicas.machines[2].Start();
      replicas.time.RunFor(10s);
      for (const int number : {1, 2}) replicas.machines[number].Kill();
      replicas.etcd.Replace(backup, bump_revision);

      replicas.machines[stale_one_is_first ? 0 : 2].Start();
      replicas.time.RunFor(15s);
      const KeyId fresh = replicas.Put(stale_one_is_first ? 0 : 2, 1h);
      for (const int number : {0, 2}) replicas.machines[number].Start();
      replicas.time.RunFor(15s);
      EXPECT_THAT(replicas.Refusal(0, old), HasSubstr("no key"));
      replicas.machines[1].Start();
      replicas.time.RunFor(15s);
      EXPECT_EQ(replicas.Refusal(1, fresh), "");
    }
  }
}

TEST(Replicated, OneThatNoticesARestoreLateKeepsTheKeysOfOneThatRanThroughIt) {
  Replicas replicas;
  const PretendEtcd::Data backup = replicas.etcd.Backup();
  replicas.Restart(2);
  replicas.time.RunFor(10s);
  for (const int number : {1, 2}) replicas.machines[number].Kill();
  replicas.etcd.Stop();
  replicas.etcd.Replace(backup, /*bump_revision=*/false);
  replicas.etcd.Start();
  replicas.time.RunFor(20s);
  const KeyId fresh = replicas.Put(0, 1h);
  for (const int number : {1, 2}) replicas.machines[number].Start();
  replicas.time.RunFor(15s);
  EXPECT_EQ(replicas.Refusal(2, fresh), "");
}

}  // namespace
}  // namespace pqkx::simulation
