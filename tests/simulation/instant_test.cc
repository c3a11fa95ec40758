// The rules of instant keys, one at a time.
#include "simulation/sensor_and_hub.h"

namespace pqkx::simulation {
namespace {

class Instant : public SensorAndHub {
 protected:
  void RestartHubWith(int config::Limits::* limit, int value) {
    hub_.Kill();
    hub_.limits.*limit = value;
    hub_.Start();
  }
};

TEST_F(Instant, EitherHostMakesAKeyWithNoTrafficWhileTheLinkIsDown) {
  PairForInstantKeys(1h, config::kKeepaliveOff);
  link_.cut = true;
  Run(30min);
  const uint64_t bytes = link_.ip_bytes;
  const auto hers = CreateOn(sensor_).value();
  const auto his = CreateOn(hub_).value();
  EXPECT_TRUE(hers.instant && his.instant && hers.attempts == 0);
  EXPECT_FALSE(Claims(sensor_, hers) || Claims(hub_, his));  // Each tree goes one way.
  EXPECT_TRUE(Claims(hub_, hers) && Claims(sensor_, his));
  EXPECT_FALSE(Claims(hub_, hers) || Claims(sensor_, his));
  EXPECT_EQ(link_.ip_bytes, bytes);
}

TEST_F(Instant, NothingChangesForAPairThatDidNotAsk) {
  Pair(120s);
  ASSERT_TRUE(AgreeWithin(1s));
  EXPECT_FALSE(CreateOn(sensor_)->instant);
  EXPECT_THAT(CreateOn(hub_).error().message(), HasSubstr("has no endpoint"));
  EXPECT_EQ(hub_.StatusOf("sensor").instant_keys.held, 0U);
}

TEST_F(Instant, FreshInsistsOnAHandshake) {
  PairForInstantKeys(120s);
  EXPECT_THAT(CreateOn(hub_, 0s, /*fresh=*/true).error().message(),
              testing::AllOf(HasSubstr("no endpoint"), testing::Not(HasSubstr("--instant"))));
  const auto fresh = CreateOn(sensor_, 0s, /*fresh=*/true).value();
  EXPECT_TRUE(!fresh.instant && Claims(hub_, fresh));
  EXPECT_THAT(CreateOn(hub_, 0s, /*fresh=*/true).error().message(), HasSubstr("needs a handshake"));
}

TEST_F(Instant, AKeyLastsAsLongAsItsMakerSaysAndLittleLonger) {
  PairForInstantKeys(120s);
  for (Host* maker : {&sensor_, &hub_}) {
    Host& claimer = maker == &hub_ ? sensor_ : hub_;
    const auto first = CreateOn(*maker).value();
    const auto second = CreateOn(*maker).value();
    EXPECT_GE(first.key.expires - world_.time.Now(), 360s - 1s);
    Run(first.key.expires - world_.time.Now() - 1ns);
    EXPECT_TRUE(Claims(claimer, first));
    Run(100ms);
    EXPECT_FALSE(Claims(claimer, second));
  }
}

TEST_F(Instant, ALifetimeThatTheTreeCannotHonourGoesToAHandshakeOrFails) {
  PairForInstantKeys(120s);
  EXPECT_TRUE(CreateOn(sensor_, 470s)->instant);
  EXPECT_FALSE(CreateOn(sensor_, 480s)->instant);
  EXPECT_THAT(CreateOn(hub_, 480s).error().message(), HasSubstr("would last only 47"));
}

TEST_F(Instant, AKeyThatBobMadeIsClaimableThoughDoneWasLost) {
  link_.swallow_response = exchange::Response::Step::kDone;
  PairForInstantKeys(120s);
  ASSERT_FALSE(sensor_.RotatingKey("hub"));
  EXPECT_FALSE(sensor_.StatusOf("hub").instant_keys.expires_in);
  const auto key = CreateOn(hub_).value();
  ASSERT_TRUE(AgreeWithin(30s));
  EXPECT_TRUE(Claims(sensor_, key));
}

TEST_F(Instant, AHostThatCanCallDoesSoOnceTheStreamHasEndedAndTheOtherCarriesOn) {
  PairForInstantKeys(1h);
  link_.cut = true;
  Run(10min);
  EXPECT_EQ(CreateOn(sensor_).error().reason(), Reason::kUnavailable);
  EXPECT_TRUE(Claims(sensor_, CreateOn(hub_).value()));
  link_.cut = false;
  Run(30min);
  EXPECT_TRUE(CreateOn(sensor_)->instant);

  hub_.Kill();
  hub_.Start();
  Run(50ms);
  const auto after_restart = CreateOn(sensor_).value();
  EXPECT_TRUE(!after_restart.instant && Claims(hub_, after_restart));
}

TEST_F(Instant, AHubWithAnEndpointUsesTheTreeOnlyIfItsOwnFileSaysSo) {
  PairForInstantKeys(120s);
  hub_.SetPeer(sensor_.AsCalled(std::nullopt));
  EXPECT_FALSE(CreateOn(hub_)->instant);
  hub_.EditPeer("sensor", [](config::Peer& sensor) { sensor.instant = true; });
  EXPECT_TRUE(CreateOn(hub_)->instant);
  sensor_.Kill();
  Run(50ms);
  EXPECT_FALSE(CreateOn(hub_));
}

TEST_F(Instant, KeysComeOnlyFromTheRotationInForce) {
  PairForInstantKeys(120s);
  const auto early = CreateOn(hub_).value();
  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.instant = false; });
  Run(1s);
  EXPECT_FALSE(CreateOn(hub_));
  EXPECT_TRUE(Claims(sensor_, early));

  sensor_.EditPeer("hub", [](config::Peer& hub) { hub.instant = true; });
  Run(1s);
  link_.cut = true;
  EXPECT_TRUE(CreateOn(hub_, 1s));
  world_.time.Skip(180s);
  EXPECT_FALSE(CreateOn(hub_, 1s));
}

TEST_F(Instant, RemovingThePeerWipesBothTrees) {
  PairForInstantKeys(1h, config::kKeepaliveOff);
  const auto key = CreateOn(sensor_).value();
  hub_.RemovePeer("sensor");
  hub_.SetPeer(sensor_.AsPeer());
  EXPECT_FALSE(Claims(hub_, key));
  EXPECT_FALSE(CreateOn(hub_));
}

TEST_F(Instant, BobRefusesAWindowAboveHisLimit) {
  RestartHubWith(&config::Limits::key_lifetime_seconds, 479);
  PairForInstantKeys(120s);
  EXPECT_THAT(sensor_.StatusOf("hub").last_error, HasSubstr("together above the limit of 479"));
}

TEST_F(Instant, ARequestIdRepeatsAClaimAndAFullStoreLosesNoKey) {
  RestartHubWith(&config::Limits::keys, 1);
  PairForInstantKeys(120s);
  const KeyId first = CreateKey()->key.id;
  const KeyId second = CreateKey()->key.id;
  EXPECT_TRUE(ClaimOn(hub_, first, "a") && ClaimOn(hub_, first, "a"));
  EXPECT_FALSE(ClaimOn(hub_, first, "b") || ClaimOn(hub_, first));
  EXPECT_EQ(ClaimOn(hub_, second, "c").error().reason(), Reason::kResourceExhausted);
  Run(30s);
  EXPECT_FALSE(ClaimOn(hub_, first, "a"));
  EXPECT_TRUE(ClaimOn(hub_, second, "c"));
}

TEST_F(Instant, PastTheLimitAClaimOutOfTurnIsPutOffAndNoKeyIsLost) {
  RestartHubWith(&config::Limits::keys, 1);
  PairForInstantKeys(120s);
  std::vector<server::CreatedKey> passed_over;
  for (size_t i = 0; i < server::HeldTrees::kPassedOverForEachKey; ++i) {
    passed_over.push_back(CreateKey().value());
    ASSERT_TRUE(Claims(hub_, CreateKey().value()));
  }
  for (int i = 0; i < 2; ++i) passed_over.push_back(CreateKey().value());
  EXPECT_EQ(ClaimOn(hub_, passed_over.back().key.id).error().reason(), Reason::kResourceExhausted);
  EXPECT_EQ(hub_.store().Problems().size(), 1U);
  for (const server::CreatedKey& key : passed_over) EXPECT_TRUE(Claims(hub_, key));
}

TEST_F(Instant, OnePeersTreesNeverDisplaceAnothers) {
  RestartHubWith(&config::Limits::keys, 8);
  PairForInstantKeys(120s);
  const auto key = CreateKey().value();
  Host& greedy = world_.Add("greedy");
  World::Pair(greedy, hub_, 1s);
  greedy.EditPeer("hub", [](config::Peer& hub) { hub.instant = true; });
  Run(30s);
  EXPECT_EQ(hub_.StatusOf("greedy").instant_keys.held, 7U);
  Run(120s);  // The sensor plants another, in a store that is full.
  EXPECT_TRUE(Claims(hub_, key));
}

TEST_F(Instant, TreesAreWipedOnTimeThoughNobodyAsks) {
  PairForInstantKeys(120s);
  sensor_.Kill();
  Run(470s);
  EXPECT_EQ(hub_.StatusOf("sensor").instant_keys.held, 1U);
  Run(10s);
  EXPECT_EQ(hub_.StatusOf("sensor").instant_keys.held, 0U);
}

}  // namespace
}  // namespace pqkx::simulation
