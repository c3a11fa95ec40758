// One suite for every Registry, and the journal that keeps a snapshot.
#include <gmock/gmock.h>

#include <fstream>

#include "common/config/record_files.h"
#include "pqkx/config/invitations.h"
#include "server/replica/replica.h"
#include "server/store/folder_registry.h"
#include "server/store/journal_file.h"
#include "simulation/failing_registry.h"
#include "simulation/pretend_etcd.h"
#include "simulation/world.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using server::RecordChanges;

class StateFolder {
 public:
  StateFolder() {
    std::string name = testing::TempDir() + "registry-XXXXXX";
    paths.dir = mkdtemp(name.data());
  }
  virtual ~StateFolder() { std::filesystem::remove_all(paths.dir); }

  World world;
  Host& host = world.Add("hub");
  server::Workers& workers = host;
  config::Paths paths;
};

// Each kind can be started again on what it has saved.
class KeptRegistry : public StateFolder {
 public:
  virtual server::Registry& Start() = 0;
};

class InFolders final : public KeptRegistry {
  server::Registry& Start() override {
    return registry_.emplace(world.time, workers, host, follower_.emplace(), paths, state_);
  }

  server::StateFolder state_{paths, /*is_replica=*/false};
  std::optional<config::FileFollower> follower_;
  std::optional<server::FolderRegistry> registry_;
};

class InEtcd final : public KeptRegistry {
  struct Life {
    Life(InEtcd& owner, const std::string& snapshot_name)
        : snapshot(owner.world.time, owner.workers, owner.host, owner.paths.dir / snapshot_name),
          replica(owner.world.time, owner.etcd_.NewClient(owner.world.time, owner.link_),
                  owner.host, "hub", snapshot, [] { return replica::EtcdRegistry::Unshared(); }) {}

    server::JournalFile snapshot;
    replica::Replica replica;
  };

  // It has no snapshot, so all that it knows comes from etcd.
  server::Registry& Start() override {
    replica::Replica& replica = lives_.emplace_back(*this, std::to_string(lives_.size())).replica;
    replica.cluster().SetIdentities({host.identity});
    world.time.RunFor(3s);
    return replica.registry();
  }

  PretendEtcd etcd_{world.time, world.dice};
  PretendEtcd::Link link_{.longest_delay = 5ms};
  std::list<Life> lives_;
};

class InMemory final : public KeptRegistry {
  server::Registry& Start() override { return registry_.emplace(world.time, disk_); }

  FailingRegistry::Disk disk_;
  std::optional<FailingRegistry> registry_;
};

class EveryRegistry : public testing::TestWithParam<std::function<KeptRegistry*()>> {
 protected:
  EveryRegistry() {
    const config::Invitation invitation{.expires = config::WallTime(1h)};
    id_ = invitation.id();
    Commit(RecordChanges{{config::kInvitations / id_, config::InvitationText(invitation)}}).value();
  }

  RecordChanges Join(char letter) const {
    const Fingerprint identity = Fingerprint::Parse(std::string(64, letter)).value();
    return {{config::kJoined / std::string{letter},
             config::PeerText({.fingerprint = identity, .invitation = id_})},
            {config::kUses.Of(id_, identity.ToHex() + ".used"), ""}};
  }

  std::vector<Status> CommitAll(const std::vector<server::Registry::Plan>& plans) {
    std::vector<Status> outcomes;
    for (const auto& plan : plans) {
      registry_->Commit(plan, [&](const Status& outcome) { outcomes.push_back(outcome); });
    }
    EXPECT_TRUE(kept_->world.time.RunFor(1min, [&] { return outcomes.size() == plans.size(); }));
    return outcomes;
  }
  Status Commit(const Result<RecordChanges>& changes) {
    return CommitAll({[changes] { return changes; }}).at(0);
  }

  std::unique_ptr<KeptRegistry> kept_{GetParam()()};
  server::Registry* registry_ = &kept_->Start();
  std::string id_;
};

TEST_P(EveryRegistry, AJoinIsCountedAndOutlastsARestart) {
  ASSERT_TRUE(Commit(Join('a')));
  const config::Records before = registry_->records();
  EXPECT_EQ(before.size(), registry_->is_shared() ? 4U : 3U);  // Replicas record the writer too.
  registry_ = &kept_->Start();
  EXPECT_EQ(registry_->records(), before);
  EXPECT_EQ(std::pair(registry_->joined_peers(), registry_->UsesOf(id_)), std::pair(1, 1));
}

TEST_P(EveryRegistry, RecordsOfOtherKindsChangeTogetherAndOutlastARestart) {
  ASSERT_TRUE(Commit(RecordChanges{{"pushes/a", "one\n"}, {"pushes/b", "two\n"}}));
  RecordChanges mixed = Join('a');
  mixed.insert({{"pushes/a", std::nullopt}, {"pushes/c", "three\n"}});
  ASSERT_TRUE(Commit(mixed));
  const config::Records before = registry_->records();
  EXPECT_EQ(before.size(), registry_->is_shared() ? 6U : 5U);
  EXPECT_EQ(before.at("pushes/c"), "three\n");
  registry_ = &kept_->Start();
  EXPECT_EQ(registry_->records(), before);
}

TEST_P(EveryRegistry, AUseOutlastsItsPeer) {
  ASSERT_TRUE(Commit(Join('a')));
  ASSERT_TRUE(Commit(RecordChanges{{"joined/a", std::nullopt}}));
  EXPECT_EQ(std::pair(registry_->joined_peers(), registry_->UsesOf(id_)), std::pair(0, 1));
  registry_ = &kept_->Start();
  EXPECT_EQ(std::pair(registry_->joined_peers(), registry_->UsesOf(id_)), std::pair(0, 1));
}

TEST_P(EveryRegistry, EachPlanSeesEveryChangeBeforeIt) {
  std::vector<server::Registry::Plan> plans;
  for (const char letter : std::string("abcde")) {
    plans.emplace_back([this, letter]() -> Result<RecordChanges> {
      if (registry_->UsesOf(id_) < 2) return Join(letter);
      return Error(Reason::kPermissionDenied, "spent");
    });
  }
  const auto succeeded = [](const Status& outcome) { return static_cast<bool>(outcome); };
  EXPECT_EQ(std::ranges::count_if(CommitAll(plans), succeeded), 2);
  EXPECT_EQ(kept_->Start().UsesOf(id_), 2);
}

TEST_P(EveryRegistry, SubscribersHearOfChangesAndNotOfRefusals) {
  std::vector<std::string> told;
  const async::Handle hearing = registry_->changes().Add([&](auto& name) { told.push_back(name); });
  EXPECT_EQ(Commit(Error(Reason::kAlreadyExists, "taken")).error().message(), "taken");
  EXPECT_TRUE(Commit(RecordChanges()));
  EXPECT_THAT(told, testing::IsEmpty());
  ASSERT_TRUE(Commit(Join('a')));
  EXPECT_THAT(told, testing::Contains("joined/a"));
  EXPECT_EQ(told.back(), "");
}

INSTANTIATE_TEST_SUITE_P(Folders, EveryRegistry, testing::Values([] { return new InFolders; }));
INSTANTIATE_TEST_SUITE_P(Memory, EveryRegistry, testing::Values([] { return new InMemory; }));
INSTANTIATE_TEST_SUITE_P(Etcd, EveryRegistry, testing::Values([] { return new InEtcd; }));

TEST(JournalFile, CutAnywhereItHoldsTheRecordsOfSomeCount) {
  const StateFolder state;
  const std::vector<config::Records> counts{
      {{"a", "1\n\"\\"}}, {{"a", "1\n\"\\"}, {"b c", ""}}, {{"b c", "= 0 0"}}};
  const std::string first = config::JournalEntry({{"a", "1\n\"\\"}}, 0, 0);
  const std::string second = config::JournalEntry({{"b c", ""}}, 0, 1);
  // A replica that shares the folder adds the second again, late.
  const std::string text =
      first + second + config::JournalEntry({{"a", std::nullopt}, {"b c", "= 0 0"}}, 1, 2) + second;
  for (size_t size = 0; size <= text.size(); ++size) {
    std::ofstream(state.paths.dir / "journal") << text.substr(0, size);
    const Result<config::Snapshot> loaded = config::LoadJournal(state.paths.dir / "journal");
    ASSERT_EQ(static_cast<bool>(loaded), size + 1 >= first.size());
    if (loaded) {
      EXPECT_EQ(loaded->records, counts.at(loaded->count));
    }
  }
  EXPECT_EQ(config::LoadJournal(state.paths.dir / "journal")->count, 2);
}

TEST(JournalFile, AChangeIsAddedToTheEndUnlessTheFileIsLost) {
  StateFolder state;
  config::Snapshot whole;
  int rewrites = 0;
  server::JournalFile journal(state.world.time, state.workers, state.host, state.paths.snapshot());
  EXPECT_FALSE(journal.Open([&] { return ++rewrites, whole; }, [] {}));
  const auto add = [&] {
    whole.records[std::to_string(++whole.count)];
    journal.Add({{std::to_string(whole.count), ""}}, whole.count);
    state.world.time.RunFor(1min, [&] { return !journal.busy(); });
    EXPECT_EQ(config::LoadJournal(state.paths.snapshot())->records, whole.records);
  };
  for (int change = 0; change < 5; ++change) add();
  EXPECT_EQ(rewrites, 1);
  std::filesystem::remove_all(state.paths.state());
  add();
  EXPECT_EQ(rewrites, 2);
}

TEST(JournalFile, ItWaitsForAStateFolderThatHasGone) {
  StateFolder hub;
  server::StateFolder state(hub.paths, /*is_replica=*/false);
  config::Snapshot whole;
  server::JournalFile journal(hub.world.time, hub.workers, hub.host, hub.paths.remembered_peers(),
                              &state);
  EXPECT_FALSE(journal.Open([&] { return whole; }, [] {}));
  const auto add = [&](const std::string& name) {
    whole.records[name];
    journal.Add({{name, ""}}, 0);
    hub.world.time.RunFor(1min);
  };
  add("first");
  std::filesystem::rename(hub.paths.state(), hub.paths.dir / "away");
  add("second");
  ASSERT_FALSE(std::filesystem::exists(hub.paths.state()));
  EXPECT_FALSE(journal.Check());

  std::filesystem::rename(hub.paths.dir / "away", hub.paths.state());
  hub.world.time.RunFor(1min);
  EXPECT_TRUE(journal.Check());
  EXPECT_EQ(config::LoadJournal(hub.paths.remembered_peers())->records, whole.records);
}

}  // namespace
}  // namespace pqkx::simulation
