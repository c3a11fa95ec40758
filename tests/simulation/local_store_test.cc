// What one daemon's store keeps through crashes, boots, copies and a full disk.
#include "simulation/managed_fleet.h"
#include "simulation/sensor_and_hub.h"

namespace pqkx::simulation {
namespace {

class LastingStore : public SensorAndHub {
 protected:
  LastingStore() {
    for (Host* host : {&hub_, &sensor_}) {
      host->Kill();
      host->disk.lasts = true;
      host->Start();
    }
  }

  void Reboot(Host& host, async::Duration down = 0s) {
    host.CutPower();
    Run(down);
    host.Start();
  }

  std::string WhyNot(const KeyId& id) { return ClaimKey(id).error().message(); }
  size_t KeysAtTheHub() { return hub_.StatusOf("sensor").stored_keys; }
};

TEST_F(LastingStore, AKeyIsClaimedOnceWhereverThePowerIsCut) {
  Pair(std::nullopt);
  for (int round = 0; round < 8; ++round) {
    const auto key = CreateKey().value();
    Reboot(hub_);
    hub_.disk.CutPowerInWrite(1, [&] { hub_.CutPower(); });
    EXPECT_FALSE(ClaimOn(hub_, key.key.id, "job 1"));
    Run(1min);
    hub_.Start();
    EXPECT_TRUE(ClaimOn(hub_, key.key.id, "job 1"));
    Reboot(hub_);
    EXPECT_THAT(WhyNot(key.key.id), HasSubstr("claimed already"));
  }
}

TEST_F(LastingStore, TimeCountsAcrossARestartButNotAcrossABoot) {
  Pair(std::nullopt);
  const auto early = CreateKey(10min).value();
  hub_.Kill();
  Run(10min);
  hub_.Start();
  EXPECT_THAT(WhyNot(early.key.id), HasSubstr("has expired"));

  ASSERT_TRUE(CreateKey(10min));
  Reboot(hub_, 24h);
  Run(10min - 1s);
  EXPECT_EQ(KeysAtTheHub(), 1U);
  Run(1min + 1s);
  EXPECT_EQ(KeysAtTheHub(), 0U);
}

TEST_F(LastingStore, ManyShortBootsDoNotKeepAKeyForEver) {
  Pair(std::nullopt);
  ASSERT_TRUE(CreateKey(1h));
  for (int minutes = 0; minutes < 120; minutes += 5) {
    EXPECT_TRUE(minutes >= 60 || KeysAtTheHub() == 1) << minutes;
    Run(5min);
    Reboot(hub_);
  }
  EXPECT_EQ(KeysAtTheHub(), 0U);
}

TEST_F(LastingStore, AFullDiskRefusesKeysAndPutsClaimsOffWhileRotationGoesOn) {
  PairForInstantKeys(120s);
  const auto instant = CreateKey(1h).value();
  const auto fresh = CreateOn(sensor_, 1h, /*fresh=*/true).value();
  hub_.disk.broken = true;
  for (const auto* key : {&instant, &fresh}) {
    EXPECT_EQ(ClaimKey(key->key.id).error().reason(), Reason::kUnavailable);
  }
  EXPECT_THAT(CreateOn(sensor_, 1h, /*fresh=*/true).error().message(), HasSubstr("disk is full"));
  Run(10min);
  EXPECT_TRUE(AgreeWithin(1s));
  EXPECT_THAT(hub_.store().Problems(), testing::ElementsAre(HasSubstr("disk is full")));

  hub_.disk.broken = false;
  Run(6min);
  EXPECT_THAT(hub_.store().Problems(), testing::IsEmpty());
  Reboot(hub_);
  EXPECT_TRUE(Claims(hub_, instant) && Claims(hub_, fresh));
  EXPECT_EQ(KeysAtTheHub(), 0U);
}

TEST_F(LastingStore, ASuspensionDuringAClaimPutsItOff) {
  PairForInstantKeys(120s);
  const auto key = CreateKey().value();
  std::optional<bool> given;
  hub_.api().Claim({"test"}, {"sensor", "job"}, key.key.id.ToHex(), "",
                   [&](auto outcome) { given = static_cast<bool>(outcome); });
  const config::Peer file = hub_.SuspendPeer("sensor");
  Run(1s);
  EXPECT_EQ(given, false);
  Reboot(hub_);
  hub_.SetPeer(file);
  EXPECT_TRUE(Claims(hub_, key));
}

TEST_F(LastingStore, AClaimThatOutlastsASuspensionIsToldToTryAgain) {
  PairForInstantKeys(120s);
  const auto key = CreateKey().value();
  std::optional<Reason> refusal;
  hub_.api().Claim({"test"}, {"sensor", "job"}, key.key.id.ToHex(), "",
                   [&](auto outcome) { refusal = outcome.error().reason(); });
  hub_.SetPeer(hub_.SuspendPeer("sensor"));
  Run(1s);
  EXPECT_EQ(refusal, Reason::kUnavailable);
  EXPECT_TRUE(Claims(hub_, key));
}

TEST_F(LastingStore, ARemovalLeavesOnlyTheTimeOnTheDisk) {
  PairForInstantKeys(120s);
  ASSERT_TRUE(CreateKey() && CreateOn(hub_) && CreateOn(sensor_, 0s, /*fresh=*/true));
  ASSERT_TRUE(Claims(hub_, CreateKey().value()));
  hub_.RemovePeer("sensor");
  Run(1s);
  EXPECT_EQ(hub_.disk.Copy().size(), 1U);
}

TEST_F(LastingStore, ANameThatWentToAnotherHostWhileTheDaemonWasDownHasNoKeys) {
  Pair(std::nullopt);
  const auto key = CreateKey().value();
  hub_.Kill();
  hub_.SetPeer({.name = "sensor", .fingerprint = {{1}}});
  hub_.Start();
  EXPECT_THAT(WhyNot(key.key.id), HasSubstr("does not hold"));
}

TEST_F(LastingStore, ACopyGivesUpItsOwnTreesAndKeepsThePeers) {
  PairForInstantKeys(1h);
  const auto waiting = CreateKey().value();
  const PretendDisk::Image copy = hub_.disk.Copy();
  ASSERT_TRUE(CreateOn(hub_));
  sensor_.Kill();
  hub_.Kill();
  hub_.disk.Restore(copy);
  hub_.Start();
  EXPECT_FALSE(CreateOn(hub_));
  EXPECT_TRUE(Claims(hub_, waiting));
}

TEST_F(LastingStore, AFailedClaimSaysWhichKindItWas) {
  PairForInstantKeys(120s);
  for (const bool fresh : {false, true}) {
    const auto key = CreateOn(sensor_, 0s, fresh).value();
    std::string wrong_label;
    hub_.api().Claim({"test"}, {"sensor", "other"}, key.key.id.ToHex(), "",
                     [&](auto outcome) { wrong_label = outcome.error().message(); });
    EXPECT_THAT(wrong_label, HasSubstr("not valid for that peer and label"));
    EXPECT_TRUE(Claims(hub_, key));
    EXPECT_THAT(WhyNot(key.key.id), HasSubstr("claimed already"));
  }
  EXPECT_THAT(WhyNot(KeyId{{1}}), HasSubstr("does not hold"));
  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.claim_window = 5min; });
  Run(130s);
  const auto late = CreateKey().value();
  Run(10min);
  EXPECT_THAT(WhyNot(late.key.id), HasSubstr("has expired"));
}

TEST_F(LastingStore, WithKeepaliveOffTheRotatingKeyOutlastsTheHubsReboot) {
  Pair(1h, config::kKeepaliveOff);
  for (int hour = 0; hour < 2; ++hour) {
    Run(40min);
    Reboot(hub_);
    EXPECT_TRUE(World::Agree(sensor_, hub_));
  }
  EXPECT_EQ(sensor_.disk.writes, 0);

  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.keepalive.reset(); });
  Run(5s);
  Reboot(hub_);
  EXPECT_FALSE(hub_.RotatingKey("sensor"));
}

TEST_F(LastingStore, APairThatOnlyRotatesOverAHeldConnectionWritesNothing) {
  Pair(120s);
  Run(1h);
  Reboot(hub_);
  EXPECT_TRUE(AgreeWithin(5min));
  EXPECT_EQ(hub_.disk.writes + sensor_.disk.writes, 0);
}

TEST_F(LastingStore, BootsOfAFewSecondsCountToo) {
  Pair(std::nullopt);
  const auto spent = CreateKey(5min).value();
  ASSERT_TRUE(ClaimOn(hub_, spent.key.id, "job 1") && CreateKey(5min));
  for (int boot = 0; boot < 35; ++boot) {
    Reboot(hub_, 1h);
    Run(15s);
  }
  EXPECT_EQ(hub_.disk.Copy().size(), 2U);  // The time, and the peer's name.
}

TEST_F(LastingStore, APeerThatNothingNamesIsWipedAfterAMonthOfShorterRuns) {
  PairForInstantKeys(1h);
  sensor_.Kill();
  hub_.Kill();
  hub_.SuspendPeer("sensor");
  hub_.Start();
  for (int week = 0; week < 5; ++week) {
    EXPECT_GT(hub_.disk.Copy().size(), 1U) << week;
    Run(7 * 24h);
    Reboot(hub_);
  }
  EXPECT_EQ(hub_.disk.Copy().size(), 1U);
}

TEST_F(LastingStore, AtEitherHostsLimitOnTimedTreesTheRotatingKeyGoesOnAndNoKeyIsLost) {
  for (Host* full : {&hub_, &sensor_}) {
    for (Host* host : {&hub_, &sensor_}) {
      host->Kill();
      host->disk.lasts = false;
      host->limits.keys_per_peer = host == full ? 2 : 100;
      host->Start();
    }
    PairForInstantKeys(60s);
    sensor_.EditPeer("hub", [](config::Peer& hub) { hub.claim_window = 2h; });
    for (int minute = 0; minute < 10; ++minute) {
      Run(61s);
      ASSERT_TRUE(World::Agree(sensor_, hub_)) << minute;
      EXPECT_TRUE(Claims(hub_, CreateKey().value())) << minute;
    }
    EXPECT_THAT(full->store().Problems(), testing::ElementsAre(HasSubstr("keys_per_peer")));
  }
}

// A refusal is not authenticated, and does not tell a suspension from a removal.
TEST_F(LastingStore, NoRefusalStopsASensorsInstantKeys) {
  PairForInstantKeys(120s);
  const config::Peer file = hub_.SuspendPeer("sensor");
  Run(1h);
  ASSERT_THAT(sensor_.StatusOf("hub").last_error, HasSubstr("removed or suspended"));
  const auto key = CreateKey().value();
  hub_.SetPeer(file);
  EXPECT_TRUE(Claims(hub_, key));
}

// The sensor has the hub's identity only from a push, and then loses the record of that.
class LostPush : public LastingStore {
 protected:
  LostPush() {
    sensor_.Kill();
    sensor_.push_store = &pushed_;
    sensor_.Start();
    PairForInstantKeys(120s);
    sensor_.Kill();
    sensor_.EditPeer("hub", [&](config::Peer& hub) {
      hub.managed = true;
      hub.next_fingerprint = next_.fingerprint();
    });
    sensor_.Start();
    hub_.SwitchIdentity(next_);
    Run(10s);

    sensor_.Kill();
    sensor_.EditPeer("hub", [](config::Peer& hub) { hub.next_fingerprint.reset(); });
    const std::string old = old_.fingerprint().ToHex();
    record_ = config::ReceivedPush{.id = "0011223344556677",
                                   .values = {{"fingerprint", next_.fingerprint().ToHex()}},
                                   .covered = {{"fingerprint", old}, {"next_fingerprint", ""}}}
                  .Text();
    RestartWith(record_);
    key_.emplace(CreateOn(hub_).value());
    RestartWith("");
  }
  ~LostPush() override { world_.End(); }

  void RestartWith(const std::string& record) {
    sensor_.CutPower();
    pushed_.text = record;
    sensor_.Start();
    Run(20s);
  }

  PushDisk pushed_;
  const Identity old_ = hub_.identity;
  const Identity next_ = Identity::Generate(world_.dice).value();
  std::string record_;
  std::optional<server::CreatedKey> key_;
};

TEST_F(LostPush, TheKeysAreWithheldUntilTheRecordIsBack) {
  EXPECT_EQ(ClaimOn(sensor_, key_->key.id).error().reason(), Reason::kUnavailable);
  EXPECT_EQ(ClaimOn(sensor_, KeyId{{1}}).error().reason(), Reason::kNotFound);
  EXPECT_FALSE(CreateKey());
  RestartWith("");
  RestartWith(record_);
  EXPECT_TRUE(Claims(sensor_, *key_));
}

TEST_F(LostPush, TheKeysReturnOnceTheFileNamesTheirIdentity) {
  sensor_.EditPeer("hub", [&](config::Peer& hub) { hub.fingerprint = next_.fingerprint(); });
  RestartWith("");
  EXPECT_TRUE(Claims(sensor_, *key_));
}

TEST_F(LostPush, TheyReturnWithANextFingerprintTooAndGoWithIt) {
  sensor_.EditPeer("hub", [&](config::Peer& hub) { hub.next_fingerprint = next_.fingerprint(); });
  EXPECT_TRUE(Claims(sensor_, *key_));
  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.next_fingerprint.reset(); });
  EXPECT_FALSE(sensor_.node().HoldsKeysOf("hub"));
  Run(1s);
  EXPECT_EQ(sensor_.disk.Copy().size(), 1U);
}

TEST_F(LostPush, TheIdentityInTheFileGetsOnlyItsOwnKeys) {
  hub_.SwitchIdentity(old_);
  ASSERT_TRUE(AgreeWithin(10min));
  Run(5s);
  const auto own = CreateOn(hub_).value();
  RestartWith("");
  EXPECT_FALSE(Claims(sensor_, *key_));
  EXPECT_TRUE(Claims(sensor_, own));
}

TEST_F(LostPush, AStoreThatHearsOfNoFileHandsThemOverForTheirIdentity) {
  sensor_.Kill();
  sensor_.SuspendPeer("hub");
  sensor_.Start();
  sensor_.store().Know({.name = "hub", .fingerprint = next_.fingerprint()});
  EXPECT_FALSE(sensor_.store().HandOver(server::PeerIdOf("hub")).trees.empty());
}

TEST_F(LostPush, ARemovalWipesThem) {
  sensor_.RemovePeer("hub");
  Run(1s);
  EXPECT_EQ(sensor_.disk.Copy().size(), 1U);
}

TEST_F(LostPush, AFileForAnotherHostWipesThem) {
  sensor_.Kill();
  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.fingerprint = {{1}}; });
  RestartWith("");
  EXPECT_EQ(sensor_.disk.Copy().size(), 1U);
}

TEST_F(LostPush, TimeWipesThem) {
  sensor_.EditPeer("hub", [](config::Peer& hub) {
    hub.rotate.reset();
    hub.instant = false;
  });
  hub_.Kill();
  Run(30 * 24h);
  EXPECT_GT(sensor_.disk.Copy().size(), 1U);
  Run(2 * 24h);
  EXPECT_EQ(sensor_.disk.Copy().size(), 1U);
}

}  // namespace
}  // namespace pqkx::simulation
