// A pair's rotation settles after any faults, whichever of the two hosts are set to rotate.
#include "simulation/sensor_and_hub.h"

namespace pqkx::simulation {
namespace {

// The host with the lower fingerprint comes first.
struct Rotators {
  const char* name;
  std::array<bool, 2> rotates;
  std::array<Role, 2> roles;
};

class RotatingPair {
 public:
  RotatingPair(uint64_t seed, const Rotators& rotators) : world_(seed), rotators_(rotators) {
    std::ranges::sort(hosts_, {}, [](const Host* host) { return host->identity.fingerprint(); });
    ConfigureAsNamed();
  }

  void ConfigureAsNamed() {
    for (const int host : {0, 1}) Configure(host, rotators_.rotates[host]);
  }

  // Returns when that message has been lost.
  bool Lose(int message) {
    LinkModel& link = hosts_[rotators_.rotates[0] ? 0 : 1]->link();
    Swallow(link, message);
    return world_.time.RunFor(200s,
                              [&] { return !link.swallow_request && !link.swallow_response; });
  }

  void Misbehave(bool changes_who_rotates) {
    Dice& dice = world_.dice;
    for (size_t faults = dice.Below(12); faults > 0; --faults) {
      if (changes_who_rotates) Configure(static_cast<int>(dice.Below(2)), dice.Percent(50));
      Host& host = *hosts_[dice.Below(2)];
      const size_t fault = dice.Below(6);
      if (fault == 0) host.Kill();
      if (fault == 1 || fault == 2) host.Start();
      if (fault == 3) host.link().cut = !host.link().cut;
      if (fault == 4) host.link().loss_percent = dice.Below(50);
      if (fault == 5) Swallow(host.link(), static_cast<int>(dice.Below(4)));
      // Some faults land inside a handshake, and some outlast a key.
      world_.time.RunFor(dice.UpTo(std::array{100ms, 8000ms, 200'000ms}[dice.Below(3)]));
    }
    for (Host* host : hosts_) {
      host->link() = {};
      host->Start();
    }
  }

  // The keys must agree in time and stay so, without a storm of handshakes.
  testing::AssertionResult Settles(async::Duration within) {
    world_.time.RunFor(within);
    const int before = handshakes();
    const auto agree = [this] { return World::Agree(*hosts_[0], *hosts_[1]); };
    for (int look = 0; look < 80; ++look, world_.time.RunFor(5s)) {
      // Bob commits a moment before Alice, while Done is on its way.
      if (!world_.time.RunFor(100ms, agree)) return Failure() << "no agreement at look " << look;
    }
    if (const int made = handshakes() - before; made < 3 || made > 8) {
      return Failure() << made << " handshakes in 400 seconds";
    }
    for (const int host : {0, 1}) {
      const Role role = hosts_[host]->StatusOf(hosts_[1 - host]->name).role;
      if (role != rotators_.roles[host]) return Failure() << host << " is " << Name(role);
    }
    return testing::AssertionSuccess();
  }

 private:
  static void Swallow(LinkModel& link, int message) {
    using Request = exchange::Request::Step;
    using Response = exchange::Response::Step;
    if (message % 2 == 0) link.swallow_request = message == 0 ? Request::kOffer : Request::kConfirm;
    if (message % 2 == 1)
      link.swallow_response = message == 1 ? Response::kAnswer : Response::kDone;
  }

  void Configure(int host, bool rotates) {
    hosts_[host]->SetPeer(hosts_[1 - host]->AsCalled(rotates ? std::optional(120s) : std::nullopt));
  }

  int handshakes() const {
    return hosts_[0]->handshakes + hosts_[0]->failures + hosts_[1]->handshakes +
           hosts_[1]->failures;
  }
  testing::AssertionResult Failure() const { return testing::AssertionFailure() << world_.log; }

  World world_;
  Rotators rotators_;
  std::array<Host*, 2> hosts_{&world_.Add("one"), &world_.Add("other")};
};

using WhoeverRotates = testing::TestWithParam<Rotators>;

INSTANTIATE_TEST_SUITE_P(
    , WhoeverRotates,
    testing::Values(Rotators{"Lower", {true, false}, {Role::kInitiator, Role::kResponder}},
                    Rotators{"Higher", {false, true}, {Role::kResponder, Role::kInitiator}},
                    Rotators{"Both", {true, true}, {Role::kInitiator, Role::kFollower}}),
    [](const auto& test) { return test.param.name; });

TEST_P(WhoeverRotates, TheLossOfEachMessageHealsInTenSeconds) {
  for (int message = 0; message < 4; ++message) {
    RotatingPair pair(message, GetParam());
    ASSERT_TRUE(pair.Settles(10s));
    ASSERT_TRUE(pair.Lose(message));
    EXPECT_TRUE(pair.Settles(10s)) << "message " << message;
  }
}

// A follower may not learn that the other has stopped rotating until their key expires.
TEST_P(WhoeverRotates, NoScheduleOfFaultsAndChangesOfWhoRotatesOutlastsAKey) {
  for (const uint64_t seed : Seeds(30)) {
    RotatingPair pair(seed, GetParam());
    pair.Misbehave(/*changes_who_rotates=*/seed % 2 == 0);
    pair.ConfigureAsNamed();
    ASSERT_TRUE(pair.Settles(190s)) << "replay with PQKX_SIMULATION_SEED=" << seed;
  }
}

}  // namespace
}  // namespace pqkx::simulation
