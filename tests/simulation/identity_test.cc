// A host changes its identity while it runs.
#include "simulation/sensor_and_hub.h"

namespace pqkx::simulation {
namespace {

class NewIdentity : public SensorAndHub {
 protected:
  Host& OtherThan(const Host& host) { return &host == &hub_ ? sensor_ : hub_; }

  void Announce(const Host& host) {
    OtherThan(host).EditPeer(
        host.name, [&](config::Peer& peer) { peer.next_fingerprint = next_.fingerprint(); });
  }

  void DropOld(const Host& host) {
    OtherThan(host).EditPeer(host.name, [&](config::Peer& peer) {
      peer.fingerprint = next_.fingerprint();
      peer.next_fingerprint.reset();
    });
  }

  bool EverKeyless(async::Duration time) {
    return world_.time.RunFor(
        time, [this] { return !hub_.RotatingKey("sensor") || !sensor_.RotatingKey("hub"); });
  }

  // The three steps, with time for several rotations after each.
  void ExpectNoGapAsItSwitches(Host& host) {
    for (int step = 0; step < 3; ++step) {
      const auto fresh = CreateOn(sensor_, 1h, /*fresh=*/true).value();
      if (step == 0) Announce(host);
      if (step == 1) host.SwitchIdentity(next_);
      if (step == 2) DropOld(host);
      EXPECT_FALSE(EverKeyless(10min)) << step;
      EXPECT_TRUE(AgreeWithin(5s) && Claims(hub_, fresh)) << step;
      EXPECT_EQ(OtherThan(host).StatusOf(host.name).switched, step == 1);
    }
    EXPECT_EQ(hub_.StatusOf("sensor").fault + sensor_.StatusOf("hub").fault, "");
  }

  Identity next_ = Identity::Generate(world_.dice).value();
};

TEST_F(NewIdentity, TheHostThatIsCalledSwitchesAndNoHandshakeFails) {
  PairForInstantKeys(120s);
  ExpectNoGapAsItSwitches(hub_);
  EXPECT_EQ(sensor_.failures, 0);
  EXPECT_EQ(sensor_.keys_fetched, 3);  // The old one, and the new one on each of two connections.
}

TEST_F(NewIdentity, TheHostThatCallsSwitchesAndNoHandshakeFails) {
  PairForInstantKeys(120s, config::kKeepaliveOff);
  ExpectNoGapAsItSwitches(sensor_);
  EXPECT_EQ(sensor_.failures, 0);
}

TEST_F(NewIdentity, TwoHostsThatBothRotateAgreeOnWhoLeadsAfterwards) {
  sensor_.SetPeer(hub_.AsCalled(120s));
  hub_.SetPeer(sensor_.AsCalled(90s));
  Run(10s);
  for (Host* host : {&hub_, &hub_, &sensor_, &sensor_}) {
    const Fingerprint other = OtherThan(*host).identity.fingerprint();
    const bool led = host->identity.fingerprint() < other;
    do next_ = Identity::Generate(world_.dice).value();
    while ((next_.fingerprint() < other) == led);
    ExpectNoGapAsItSwitches(*host);
    EXPECT_EQ(host->StatusOf(PeerOf(*host)).role, led ? Role::kFollower : Role::kInitiator);
  }
}

TEST_F(NewIdentity, InstantKeysOutlastEveryStep) {
  PairForInstantKeys(120s);
  const auto hers = CreateOn(sensor_).value();
  const auto his = CreateOn(hub_).value();
  Announce(hub_);
  hub_.SwitchIdentity(next_);
  DropOld(hub_);
  EXPECT_FALSE(EverKeyless(2s));
  EXPECT_TRUE(Claims(hub_, hers) && Claims(sensor_, his));
  EXPECT_LT(sensor_.StatusOf("hub").key->age,
            2s);  // The dropped identity's key is replaced at once.
}

TEST_F(NewIdentity, ARestartOfEitherAfterAnyStepLeavesAPairThatWorks) {
  Pair(120s);
  for (int step = 0; step < 3; ++step) {
    if (step == 0) Announce(hub_);
    if (step == 1) hub_.SwitchIdentity(next_);
    if (step == 2) DropOld(hub_);
    for (Host* host : {&sensor_, &hub_, &sensor_}) {
      host->Kill();
      host->Start();
      EXPECT_TRUE(AgreeWithin(2s)) << step;
    }
  }
}

TEST_F(NewIdentity, APeerThatWasNotToldRefusesItAndRecoversOnceItIs) {
  Pair(120s);
  ASSERT_TRUE(AgreeWithin(1s));
  hub_.SwitchIdentity(next_);
  Run(130s);
  EXPECT_THAT(sensor_.StatusOf("hub").last_error, HasSubstr("wrong fingerprint"));
  Announce(hub_);
  EXPECT_FALSE(EverKeyless(10min));
}

TEST_F(NewIdentity, ADroppedIdentityGetsNothingMore) {
  Pair(std::nullopt);
  Announce(sensor_);
  EXPECT_TRUE(CreateKey());
  DropOld(sensor_);
  EXPECT_EQ(CreateKey().error().reason(), Reason::kPermissionDenied);
}

TEST_F(NewIdentity, WithdrawingANextIdentityWipesTheKeysOnlyIfItWasUsed) {
  const auto withdraw = [](config::Peer& peer) { peer.next_fingerprint.reset(); };
  Pair(std::nullopt);
  Announce(sensor_);
  const auto before = CreateKey().value();
  hub_.EditPeer("sensor", withdraw);
  EXPECT_TRUE(Claims(hub_, before));

  Announce(sensor_);
  sensor_.SwitchIdentity(next_);
  const auto after = CreateKey().value();
  hub_.EditPeer("sensor", withdraw);
  EXPECT_FALSE(Claims(hub_, after));
  EXPECT_EQ(CreateKey().error().reason(), Reason::kPermissionDenied);
}

TEST_F(NewIdentity, APeerThatTakesOverTheOldFingerprintInheritsNoKey) {
  Pair(std::nullopt);
  const auto key = CreateKey().value();
  config::Peer heir = sensor_.AsPeer();
  heir.name = "heir";
  Announce(sensor_);
  DropOld(sensor_);
  hub_.SetPeer(heir);
  EXPECT_EQ(hub_.StatusOf("heir").stored_keys, 0U);
  hub_.RemovePeer("heir");
  EXPECT_TRUE(Claims(hub_, key));
}

}  // namespace
}  // namespace pqkx::simulation
