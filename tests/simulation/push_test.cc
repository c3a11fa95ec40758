// The rules of pushes, one by one.
#include <gmock/gmock.h>

#include "pqkx/version.h"
#include "simulation/managed_fleet.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;
using client::PushState;
using testing::HasSubstr;
using testing::IsEmpty;

class Pushes : public testing::Test {
 protected:
  PushState Push(const config::PushedValues& values) {
    EXPECT_TRUE(fleet_.Push({&sensor_}, values));
    EXPECT_TRUE(fleet_.Settle());
    return Account().push_state;
  }
  void Edit(const std::function<void(config::Peer&)>& edit) {
    sensor_.EditPeer("hub", edit);
    EXPECT_TRUE(fleet_.Settle());
  }
  void RestartSensor() {
    sensor_.Kill();
    sensor_.Start();
    EXPECT_TRUE(fleet_.Settle());
  }
  client::PeerStatus Account() const { return fleet_.AccountOf(sensor_); }
  client::PeerStatus Own() const { return sensor_.StatusOf("hub"); }

  // As a hub that has been taken over might send it.
  Result<config::ReceivedPush> Receive(const std::string& toml) const {
    const config::Peer file = machine_.host.AsCalled(120s);
    return config::ReceivedPush().With("00", toml, file, file.fingerprint);
  }

  ManagedFleet fleet_{1, 1};
  Host& sensor_ = *fleet_.sensors[0];
  HubMachine& machine_ = fleet_.hub.machines[0];
};

TEST_F(Pushes, AConnectedSensorTakesOneAtOnceAndKeepsIt) {
  EXPECT_EQ(Account().release, Version());
  ASSERT_TRUE(fleet_.Push({&sensor_}, {{"rotate", "1h"}}));
  fleet_.Run(3s);
  EXPECT_EQ(Account().push_state, PushState::kTaken);
  EXPECT_EQ(Push({{"keepalive", "off"}}), PushState::kTaken);
  RestartSensor();
  EXPECT_EQ(Own().rotate, 1h);
  EXPECT_EQ(Own().received, "keepalive=off rotate=3600s");
}

TEST_F(Pushes, UnsettingReturnsToTheSensorsFile) {
  Push({{"rotate", "1h"}, {"scheme", ManagedFleet::kNewScheme}});
  EXPECT_EQ(Account().scheme, ManagedFleet::kNewScheme);
  EXPECT_EQ(Push({{"rotate", ""}, {"scheme", ""}}), PushState::kTaken);
  EXPECT_EQ(Own().rotate, 120s);
  EXPECT_EQ(Account().scheme, kDefaultScheme);
}

TEST_F(Pushes, RotationsWriteNothingOnEitherSide) {
  Push({{"rotate", "1m"}});
  int changes = 0;
  const async::Handle counting = machine_.registry().changes().Add([&](const auto&) { ++changes; });
  const int writes = fleet_.DiskOf(sensor_).writes;
  const int handshakes = sensor_.handshakes;
  fleet_.Run(40min);
  EXPECT_GE(sensor_.handshakes - handshakes, 39);
  EXPECT_EQ(changes, 0);
  EXPECT_EQ(fleet_.DiskOf(sensor_).writes, writes);
}

TEST_F(Pushes, ABadOneCostsNoKeyEvenOnASlowLink) {
  sensor_.link() = {.round_trip = 1500ms, .bits_per_second = 20'000};
  ASSERT_EQ(Push({{"rotate", "20s"}}), PushState::kTaken);
  for (const config::PushedValues& bad : ManagedFleet::BadPushes()) {
    ASSERT_TRUE(fleet_.Push({&sensor_}, bad));
    EXPECT_FALSE(fleet_.world.time.RunFor(3min, [&] { return !Own().key || !Account().key; }))
        << fleet_.world.log;
    EXPECT_EQ(Account().push_state, PushState::kRejected) << config::ValuesLine(bad);
    EXPECT_EQ(Account().pushed, "rotate=20s");
  }
}

TEST_F(Pushes, TheHubLearnsWhyEachBadOneFailed) {
  const std::array reasons{"Connection refused", "no rotation ended in time|timed out",
                           "fingerprint", "ml-kem-1024", "above the limit"};
  for (size_t i = 0; i < reasons.size(); ++i) {
    EXPECT_EQ(Push(ManagedFleet::BadPushes()[i]), PushState::kRejected);
    EXPECT_THAT(Account().push_reason, testing::ContainsRegex(reasons[i]));
  }
  EXPECT_EQ(Push({{"rotate", "1h"}}), PushState::kTaken);
  EXPECT_EQ(Own().received, "rotate=3600s");
}

TEST_F(Pushes, ApplicationsKeepTheOldSettingsDuringATrial) {
  const auto makes_a_key = [this] {
    std::optional<bool> made;
    const async::Handle call = sensor_.node().FindPeer("hub").value()->CreateKey(
        {.label = "test", .length = 32}, {},
        [&](const client::HandshakeReport& report) { made = static_cast<bool>(report.secret); });
    fleet_.world.time.RunFor(2s, [&] { return made.has_value(); });
    return made.value_or(false);
  };
  ASSERT_TRUE(
      fleet_.Push({&sensor_}, {{"endpoint", "unreachable:7448"}, {"scheme", "ml-kem-1024"}}));
  fleet_.Run(3s);
  ASSERT_EQ(Own().endpoint, "unreachable:7448");
  EXPECT_TRUE(makes_a_key());
  fleet_.Settle();
  ASSERT_EQ(Push(fleet_.Move()), PushState::kTaken);
  fleet_.CloseOldAddress();
  EXPECT_TRUE(makes_a_key());
}

TEST_F(Pushes, ASleepingSensorGetsItAtItsNextRotation) {
  Edit([](config::Peer& hub) { hub.keepalive = config::kKeepaliveOff; });
  ASSERT_TRUE(fleet_.Push({&sensor_}, {{"rotate", "1h"}}));
  fleet_.Run(100s);
  EXPECT_EQ(Account().push_state, PushState::kPending);
  fleet_.Run(25s);
  EXPECT_EQ(Account().push_state, PushState::kTaken);
}

TEST_F(Pushes, OneIsSentTriedAndConfirmedOnlyUnderIk) {
  Edit([](config::Peer& hub) { hub.keepalive = config::kKeepaliveOff; });
  std::string& calls = fleet_.world.network.calls[sensor_.name];
  calls.clear();
  fleet_.Run(125s);
  ASSERT_TRUE(fleet_.Push({&sensor_}, fleet_.Move()));
  fleet_.Run(245s);
  EXPECT_EQ(calls, "cxIIIc");
}

TEST_F(Pushes, AnUnmanagedSensorIgnoresThemUntilItConsents) {
  Edit([](config::Peer& hub) { hub.managed = false; });
  RestartSensor();
  EXPECT_EQ(Push({{"rotate", "1h"}}), PushState::kIgnored);
  EXPECT_EQ(Own().rotate, 120s);
  Edit([](config::Peer& hub) { hub.managed = true; });
  EXPECT_EQ(Own().rotate, 1h);
  Edit([](config::Peer& hub) { hub.managed = false; });
  EXPECT_EQ(Account().push_state, PushState::kIgnored);
  EXPECT_EQ(Own().rotate, 120s);
  EXPECT_EQ(fleet_.DiskOf(sensor_).text, "");
}

TEST_F(Pushes, ASensorThatCannotKeepThemSaysSo) {
  fleet_.DiskOf(sensor_).is_full = true;
  EXPECT_EQ(Push({{"rotate", "1h"}}), PushState::kRejected);
  EXPECT_EQ(Account().push_reason, "the disk is full");
  fleet_.DiskOf(sensor_).is_volatile = true;
  RestartSensor();
  EXPECT_EQ(Push({{"rotate", "1h"}}), PushState::kIgnored);
  EXPECT_EQ(Account().push_reason, "it forgets at each boot");
}

TEST_F(Pushes, TheSensorsFileHasTheLastWordOnEachValue) {
  config::PushedValues values = fleet_.Move();
  values["rotate"] = "1h";
  Push(values);
  fleet_.CloseOldAddress();
  Edit([](config::Peer& hub) { hub.rotate = 5min; });
  EXPECT_EQ(Account().push_state, PushState::kRejected);
  EXPECT_THAT(Account().push_reason, HasSubstr("overrides the pushed rotate"));

  fleet_.MakeNextIdentity();
  fleet_.Settle();
  EXPECT_EQ(Account().learnt_fingerprint, fleet_.next_identity->fingerprint().ToHex());
  EXPECT_EQ(Own().rotate, 5min);
  EXPECT_EQ(Push({{"rotate", "2h"}}), PushState::kTaken);
  EXPECT_EQ(Own().rotate, 2h);
}

TEST_F(Pushes, AFileForAnotherHostVoidsThemAll) {
  Push(fleet_.Move());
  const Fingerprint other = Identity::Generate(fleet_.world.dice)->fingerprint();
  sensor_.EditPeer("hub", [&](config::Peer& hub) { hub.fingerprint = other; });
  EXPECT_EQ(Own().received, "");
  EXPECT_EQ(fleet_.DiskOf(sensor_).text, "");
}

TEST_F(Pushes, TheOldSchemeIsRefusedOnceTheNewIsConfirmed) {
  const auto accepts = [this](std::string_view scheme) {
    const auto peer = machine_.node().FindPeer(sensor_.name).value();
    const Kem& kem = *FindKem(scheme).value();
    return &peer->kem() == &kem || machine_.pushes().Excuses(*peer, kem, {.label = "test"});
  };
  EXPECT_FALSE(accepts(ManagedFleet::kNewScheme));
  ASSERT_TRUE(fleet_.Push({&sensor_}, {{"scheme", ManagedFleet::kNewScheme}}));
  EXPECT_TRUE(accepts(ManagedFleet::kNewScheme) && accepts(kDefaultScheme));
  fleet_.Settle();
  EXPECT_TRUE(accepts(ManagedFleet::kNewScheme));
  EXPECT_FALSE(accepts(kDefaultScheme));
}

TEST_F(Pushes, NeitherSideIsStrandedByLosingItsRecord) {
  Push({{"scheme", ManagedFleet::kNewScheme}});
  fleet_.DiskOf(sensor_).text.clear();
  RestartSensor();
  EXPECT_EQ(Own().scheme, ManagedFleet::kNewScheme);

  fleet_.Kill(machine_);
  machine_.records.records.clear();
  fleet_.Start(machine_);
  EXPECT_TRUE(fleet_.Settle());
  EXPECT_EQ(Account().scheme, ManagedFleet::kNewScheme);
}

TEST_F(Pushes, ASensorFollowsTheHubThroughTwoIdentitiesWithoutLosingItsKey) {
  Push(ManagedFleet::BadPushes()[0]);
  const auto run = [this] {
    EXPECT_FALSE(fleet_.world.time.RunFor(10s, [&] { return !Own().key || !Account().key; }));
  };
  for (int round = 0; round < 2; ++round) {
    const std::string old = Own().fingerprint;
    fleet_.MakeNextIdentity();
    const std::string next = fleet_.next_identity->fingerprint().ToHex();
    run();
    EXPECT_EQ(Account().learnt_fingerprint, next);
    fleet_.SwitchIdentity();
    run();
    EXPECT_EQ(std::pair(Own().fingerprint, Own().next_fingerprint), std::pair(old, next));
    fleet_.DeleteOldIdentity();
    run();
    EXPECT_EQ(std::pair(Own().fingerprint, Own().next_fingerprint), std::pair(next, std::string()));
  }
  RestartSensor();
  EXPECT_THAT(fleet_.BrokenAtRest(), IsEmpty());
}

TEST_F(Pushes, ABadValueThatTheHubCannotTakeBackHoldsUpNoIdentity) {
  ASSERT_TRUE(fleet_.Push({&sensor_}, {{"rotate", "1h"}}));
  ASSERT_TRUE(fleet_.world.time.RunFor(1min, [&] { return !Own().received.empty(); }));
  ASSERT_EQ(Push(ManagedFleet::BadPushes()[0]), PushState::kRejected);
  ASSERT_THAT(Account().pushed, HasSubstr("refusing"));

  fleet_.MakeNextIdentity();
  const std::string next = fleet_.next_identity->fingerprint().ToHex();
  fleet_.Run(2min);
  EXPECT_EQ(Account().learnt_fingerprint, next);
  fleet_.SwitchIdentity();
  fleet_.Run(2min);
  fleet_.DeleteOldIdentity();
  fleet_.Run(2min);
  RestartSensor();
  EXPECT_EQ(std::pair(Own().fingerprint, Own().next_fingerprint), std::pair(next, std::string()));
  EXPECT_EQ(Own().rotate, 1h);
  EXPECT_EQ(Account().push_state, PushState::kRejected);
  EXPECT_THAT(Account().push_reason, HasSubstr("Connection refused"));
  EXPECT_EQ(Push({{"endpoint", ""}}), PushState::kTaken);
}

TEST_F(Pushes, ABadOneBetweenTheStepsOfANewIdentityIsStillTakenBack) {
  fleet_.MakeNextIdentity();
  fleet_.Settle();
  Push(ManagedFleet::BadPushes()[0]);
  fleet_.Run(1min);
  EXPECT_EQ(Account().pushed, "");
  EXPECT_EQ(Account().push_state, PushState::kRejected);
  EXPECT_EQ(Account().learnt_fingerprint, fleet_.next_identity->fingerprint().ToHex());
}

TEST_F(Pushes, NoPowerCutOrOutageMakesASensorGiveUpAnIdentity) {
  ASSERT_EQ(Push({{"rotate", "1h"}}), PushState::kTaken);
  for (const bool loses_power : {true, false}) {
    fleet_.MakeNextIdentity();
    ASSERT_TRUE(fleet_.world.time.RunFor(1min, [&, writes = fleet_.DiskOf(sensor_).writes] {
      return fleet_.DiskOf(sensor_).writes != writes;
    }));
    if (loses_power) sensor_.CutPower();
    sensor_.link().cut = true;
    fleet_.Run(40min);
    sensor_.link().cut = false;
    if (loses_power) sensor_.Start();
    ASSERT_TRUE(fleet_.Settle(2h));
    EXPECT_EQ(Account().learnt_fingerprint, fleet_.next_identity->fingerprint().ToHex());
  }
}

TEST_F(Pushes, ItsOwnerCanReturnToAFingerprintThatTheFileStillHas) {
  const std::string old = Own().fingerprint;
  Push(fleet_.Move());
  fleet_.MakeNextIdentity();
  fleet_.Settle();
  fleet_.SwitchIdentity();
  fleet_.DeleteOldIdentity();
  fleet_.Run(10s);
  ASSERT_NE(Own().fingerprint, old);
  PushDisk& disk = fleet_.DiskOf(sensor_);
  config::ReceivedPush record = disk.saved();
  record.Uncover("fingerprint", {.fingerprint = Fingerprint::Parse(old).value()});
  disk.text = record.Text();
  sensor_.node().push_receiver().Reread();
  EXPECT_EQ(Own().fingerprint, old);
  EXPECT_EQ(Own().received, config::ValuesLine(fleet_.Move()));
}

TEST_F(Pushes, AHubCannotTakeAnotherPeersIdentity) {
  fleet_.MakeNextIdentity();
  sensor_.SetPeer({.name = "neighbour", .fingerprint = fleet_.next_identity->fingerprint()});
  fleet_.Settle();
  EXPECT_THAT(Account().push_reason, HasSubstr("as another host"));
  EXPECT_EQ(Account().learnt_fingerprint, "");
}

TEST_F(Pushes, AnythingElseRejectsTheWholePush) {
  const std::string other = "'" + std::string(64, 'a') + "'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"managed = false", "'managed' cannot be pushed"},
      {"wireguard = 'wg0:x'", "'wireguard' cannot be pushed"},
      {"command = 'reboot'", "command"},
      {"endpoint = 'a b;c'", "endpoint"},
      {"scheme = 'saber'", "tier standard"},
      {"claim_window = '1h'", "needs instant"},
      {"fingerprint = " + other, "that its handshake proved"},
      {"next_fingerprint = " + other, "that its handshake proved"},
      {"#" + std::string(4096, 'x'), "at most 4096 bytes"}};
  EXPECT_TRUE(Receive("rotate = '1h'\n"));
  for (const auto& [toml, why] : cases) {
    const auto push = Receive("rotate = '1h'\n" + toml);
    ASSERT_FALSE(push) << toml;
    EXPECT_THAT(push.error().message(), HasSubstr(why));
  }
}

TEST_F(Pushes, WhatAPeerSaysStaysShortPlainText) {
  ASSERT_TRUE(fleet_.Push({&sensor_}, {{"rotate", "1h"}}));
  sensor_.Kill();
  const auto peer = machine_.node().FindPeer(sensor_.name).value();
  const PeerReport report{.reason = "\x1b[2J\nmanaged true\n\xff" + std::string(500, 'x'),
                          .version = "1.0\"} 1\n"};
  EXPECT_FALSE(machine_.pushes().Hear(*peer, report, peer->kem(), Pattern::kIK));
  fleet_.Run(1s);
  fleet_.Kill(machine_);
  fleet_.Start(machine_);
  EXPECT_FALSE(Account().takes_pushes);
  EXPECT_EQ(Account().release, "invalid");
  EXPECT_EQ(Account().push_reason, "?[2J?managed true??" + std::string(181, 'x'));
}

TEST(PushesToMany, ConfirmationsAreSavedTogether) {
  ManagedFleet fleet(1, 30);
  ASSERT_TRUE(fleet.Push(fleet.sensors, {{"rotate", "1h"}}));
  for (const Host* sensor : fleet.sensors) {
    sensor->node().FindPeer("hub").value()->rotating_key.RotateNow();
  }
  int commits = 0;
  const async::Handle counting = fleet.hub.machines[0].registry().changes().Add(
      [&](const std::string& record) { commits += record.empty() ? 1 : 0; });
  ASSERT_TRUE(fleet.Settle());
  EXPECT_THAT(fleet.BrokenAtRest(), IsEmpty());
  EXPECT_THAT(commits, testing::AllOf(testing::Ge(1), testing::Le(3)));
}

}  // namespace
}  // namespace pqkx::simulation
