// What replicas do to keep etcd from filling up.
#include <gmock/gmock.h>

#include "simulation/pretend_etcd.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using replica::Upkeep;

class EtcdUpkeep : public testing::Test {
 protected:
  EtcdUpkeep() { time.RunFor(1min); }
  ~EtcdUpkeep() override { link.cut = true; }

  // As a hub with many peers would write.
  void RunBusy(std::chrono::minutes span) {
    for (auto minute = 0min; minute < span; ++minute) {
      etcd.SkipRevisions(kEachMinute);
      time.RunFor(1min);
    }
  }

  void StoreForAnother(const std::string& name) {
    replica::Transaction put;
    put.writes.push_back({name, "value"});
    one.cluster.tasks.Start(one.client->Run(put));
    time.RunFor(1s);
  }

  std::string Problems() const {
    client::DaemonStatus status;
    one.cluster.Describe(status);
    return status.problems.empty() ? "" : status.problems.front();
  }

  replica::Revision History() const { return etcd.revision() - etcd.compacted(); }

  static constexpr replica::Revision kEachMinute = 5'000;
  PretendTime time;
  Dice dice{1};
  PretendEtcd etcd{time, dice};
  PretendEtcd::Link link{.longest_delay = 5ms};
  PretendReplica one{time, etcd, link, Identity::Generate(dice).value()};
};

TEST_F(EtcdUpkeep, AnIdleReplicaWritesEveryFiveSecondsAndServesThroughout) {
  const replica::Revision before = etcd.revision();
  EXPECT_FALSE(time.RunFor(5min, [&] { return !one.cluster.serving(); }));
  EXPECT_NEAR(etcd.revision() - before, 60, 2);
  link.cut = true;
  time.RunFor(replica::Cluster::kServesFor);
  EXPECT_FALSE(one.cluster.serving());
}

TEST_F(EtcdUpkeep, HistoryThatNobodyCompactsStaysBetweenTenAndThirtyMinutes) {
  RunBusy(20min);
  for (int minute = 0; minute < 45; ++minute) {
    RunBusy(1min);
    EXPECT_GE(History(), 10 * kEachMinute);
    EXPECT_LE(History(), 31 * kEachMinute);
  }
  EXPECT_EQ(Problems(), "");
}

TEST_F(EtcdUpkeep, AnEtcdThatAnotherCompactsIsLeftAlone) {
  for (int round = 0; round < 4; ++round) {
    etcd.Compact();
    const replica::Revision theirs = etcd.compacted();
    RunBusy(15min);
    EXPECT_EQ(etcd.compacted(), theirs);
  }
}

class SharedEtcd : public EtcdUpkeep, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, SharedEtcd, testing::Values("/registry/pod", "vault/key"));

TEST_P(SharedEtcd, KeepsItsHistoryUntilThatThreatensTheQuota) {
  StoreForAnother(GetParam());
  RunBusy(35min);
  EXPECT_EQ(etcd.compacted(), 0);
  etcd.SkipRevisions(2 * Upkeep::kKeepIfShared);
  time.RunFor(25min);
  EXPECT_GE(History(), Upkeep::kKeepIfShared);
  EXPECT_LT(History(), Upkeep::kKeepIfShared + kEachMinute);
}

TEST_F(EtcdUpkeep, AUserWhoMayNotCompactSaysSoUntilSomebodyDoes) {
  etcd.confines_users = true;
  RunBusy(35min);
  EXPECT_EQ(Problems(), "");
  etcd.SkipRevisions(2 * Upkeep::kKeepIfShared);
  time.RunFor(11min);
  EXPECT_THAT(Problems(), testing::HasSubstr("nobody compacts etcd"));
  EXPECT_TRUE(one.cluster.serving());
  etcd.Compact();
  time.RunFor(15s);
  EXPECT_EQ(Problems(), "");
}

TEST_F(EtcdUpkeep, ADatabaseAtFourFifthsOfItsQuotaIsReported) {
  const auto problem_at = [&](int64_t mebibytes, int64_t quota) {
    etcd.info = {"pretend", mebibytes << 20, quota << 20};
    time.RunFor(15s);
    return Problems();
  };
  EXPECT_EQ(problem_at(79, 100), "");
  EXPECT_THAT(problem_at(81, 100), testing::HasSubstr("is 100 MiB"));
  EXPECT_EQ(problem_at(1600, 0), "");
  EXPECT_THAT(problem_at(1700, 0), testing::HasSubstr("is probably 2048 MiB"));
  EXPECT_EQ(problem_at(3000, 0), "");
  EXPECT_THAT(problem_at(7000, 0), testing::HasSubstr("is probably 8192 MiB"));
}

}  // namespace
}  // namespace pqkx::simulation
