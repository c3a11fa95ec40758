// Applications' rights and limits, batches, and the watch over a fleet.
#include "simulation/sensor_and_hub.h"

namespace pqkx::simulation {
namespace {

using server::Caller;
using server::KeyUse;
using testing::ElementsAre;
using testing::Not;

Caller AppCaller(const std::string& app, uint32_t user, std::vector<uint32_t> groups = {}) {
  return {app, app, config::Account{user, std::move(groups)}};
}

const Caller kBilling = AppCaller("billing", 1);
const Caller kOrders = AppCaller("orders", 2, {20, 21});
const Caller kOperator{"test"};

template <typename T>
std::optional<Reason> RefusalOf(const Result<T>& outcome) {
  return outcome ? std::nullopt : std::optional(outcome.error().reason());
}

// Reads only when it is asked to, as one behind a full buffer does.
struct SlowWatcher final : server::Watcher {
  void Changed() override { ++changes; }
  void End(const Error& error) override { end = end.value_or(error.reason()); }

  int changes = 0;
  std::optional<Reason> end;
};

class Apps : public SensorAndHub {
 protected:
  void SetUp() override { SetApps(); }

  void SetApps() {
    for (Host* host : {&hub_, &sensor_}) host->node().apps().Set(apps_);
  }

  void Limit(const std::function<void(config::Limits&)>& edit) {
    for (Host* host : {&hub_, &sensor_}) {
      host->Kill();
      edit(host->limits);
      host->Start();
    }
    SetApps();
  }

  // On the sensor.
  Result<std::vector<server::CreatedKey>> Make(const Caller& caller, const std::string& label,
                                               size_t count = 1,
                                               const async::Job& meanwhile = nullptr) {
    std::optional<Result<std::vector<server::CreatedKey>>> made;
    const async::Handle call = sensor_.api().CreateAll(
        caller, {"hub", label}, count, {0s, 1h}, [&](auto keys) { made.emplace(std::move(keys)); });
    if (meanwhile) meanwhile();
    if (!made) world_.time.RunFor(1h, [&] { return made.has_value(); });
    return std::move(made).value();
  }

  // On the hub.
  Result<std::vector<server::Key>> Take(const Caller& caller, const std::string& label,
                                        const std::vector<std::string>& ids,
                                        const std::string& request_id = "") {
    std::optional<Result<std::vector<server::Key>>> taken;
    hub_.api().ClaimAll(caller, {"sensor", label}, ids, request_id,
                        [&](auto keys) { taken.emplace(std::move(keys)); });
    if (!taken) world_.time.RunFor(1s, [&] { return taken.has_value(); });
    return std::move(taken).value();
  }

  static std::vector<std::string> IdsOf(const Result<std::vector<server::CreatedKey>>& keys) {
    std::vector<std::string> ids;
    for (const server::CreatedKey& created : *keys) ids.push_back(created.key.id.ToHex());
    return ids;
  }

  void AddSilentPeer(const std::string& name) {
    config::Peer peer{.name = name};
    ASSERT_TRUE(world_.dice.Fill(peer.fingerprint.bytes));
    hub_.SetPeer(peer);
  }

  // Each as its name, with + if it has a key and - if it has gone.
  static std::vector<std::string> Changes(server::FleetWatch& watch, size_t most = 100) {
    std::vector<std::string> changes;
    for (const server::PeerKey& change : watch.TakeChanges(most)) {
      changes.push_back(change.peer + (change.key ? "+" : "") + (change.removed ? "-" : ""));
    }
    std::ranges::sort(changes);
    return changes;
  }

  config::AppsByName apps_{
      {"billing", {.name = "billing", .number = 1, .labels = {"billing*"}, .peers = {"*"}}},
      {"orders",
       {.name = "orders",
        .is_group = true,
        .number = 21,
        .labels = {"orders"},
        .peers = {"hub", "sensor*"}}}};
};

TEST_F(Apps, EachGetsOnlyItsOwnLabelsAndPeers) {
  Pair(1h);
  AddSilentPeer("vault");
  const auto ids = IdsOf(Make(kBilling, "billing.2"));
  for (const Caller& other : {kOrders, AppCaller("billing", 2, {1}), AppCaller("billing", 0),
                              AppCaller("gone", 1), Caller{"unknown", "billing"}}) {
    const KeyUse use{"sensor", "billing.2"};
    EXPECT_EQ(RefusalOf(Make(other, use.label)), Reason::kPermissionDenied);
    EXPECT_EQ(RefusalOf(Take(other, use.label, ids)), Reason::kPermissionDenied);
    EXPECT_EQ(RefusalOf(hub_.api().Watch(other, use)), Reason::kPermissionDenied);
    EXPECT_EQ(RefusalOf(hub_.api().WatchAll(other, {"*", use.label})), Reason::kPermissionDenied);
    EXPECT_EQ(RefusalOf(hub_.api().ListPeers(other, use)), Reason::kPermissionDenied);
  }
  EXPECT_TRUE(Take(kBilling, "billing.2", ids));

  // Whether such a peer exists is none of its business, nor what the others are called.
  for (const char* peer : {"vault", "nobody"}) {
    EXPECT_EQ(RefusalOf(hub_.api().Watch(kOrders, {peer, "orders"})), Reason::kPermissionDenied);
    EXPECT_EQ(RefusalOf(hub_.api().ListPeers(kOrders, {peer})), Reason::kPermissionDenied);
  }
  AddSilentPeer("senso");
  EXPECT_THAT(hub_.api().Watch(kOrders, {"sensor2", "orders"}).error().message(),
              Not(HasSubstr("did you mean")));
  EXPECT_EQ(hub_.api().ListPeers(kOrders, {})->size(), 1U);
  EXPECT_EQ(hub_.api().ListPeers(kBilling, {})->size(), 3U);
}

TEST_F(Apps, ARightThatGoesDuringAHandshakeYieldsNoKey) {
  Pair(std::nullopt);
  const auto made = Make(kBilling, "billing", 1, [&] { sensor_.node().apps().Set({}); });
  EXPECT_EQ(RefusalOf(made), Reason::kPermissionDenied);
}

TEST_F(Apps, EveryNarrowingEndsItsWatchesAndNoOthers) {
  Pair(1h);
  ASSERT_TRUE(AgreeWithin(5s));
  const config::AppsByName before = apps_;
  const std::function<void()> narrowings[] = {
      [&] { apps_.erase("billing"); },
      [&] { apps_["billing"].number = 3; },
      [&] { apps_["billing"].is_group = true; },
      [&] { apps_["billing"].labels = {"billing.2"}; },
      [&] { apps_["billing"].peers = {"vault"}; },
  };
  for (const auto& narrow : narrowings) {
    apps_ = before;
    SetApps();
    const auto one = std::make_shared<SlowWatcher>();
    const auto other = std::make_shared<SlowWatcher>();
    SlowWatcher all;
    auto watch = hub_.api().Watch(kBilling, {"sensor", "billing"});
    auto others_watch = hub_.api().Watch(kOrders, {"sensor", "orders"});
    auto fleet = hub_.api().WatchAll(kBilling, {"", "billing"});
    watch->Start(*one);
    others_watch->Start(*other);
    fleet->Start(all);
    ASSERT_TRUE(watch->Current());

    narrow();
    SetApps();
    EXPECT_EQ(one->end, Reason::kPermissionDenied);
    EXPECT_EQ(all.end, Reason::kPermissionDenied);
    EXPECT_FALSE(other->end);
    // A message that was still to be written has no key.
    EXPECT_FALSE(watch->Current());
    EXPECT_THAT(Changes(*fleet), ElementsAre());
  }
}

TEST_F(Apps, OneWatchFollowsPeersAsTheyComeAndGo) {
  AddSilentPeer("sensor-2");
  AddSilentPeer("vault");
  SlowWatcher watcher;
  auto watch = hub_.api().WatchAll(kOrders, {"", "orders"});
  watch->Start(watcher);
  EXPECT_THAT(Changes(*watch), ElementsAre("sensor-2"));

  Pair(10s);
  Run(1min);
  EXPECT_THAT(Changes(*watch), ElementsAre("sensor+"));
  sensor_.Kill();
  hub_.RemovePeer("sensor-2");
  AddSilentPeer("sensor-3");
  hub_.RemovePeer("sensor-3");
  Run(5min);
  EXPECT_THAT(Changes(*watch), ElementsAre("sensor", "sensor-2-"));

  const int changes = watcher.changes;
  AddSilentPeer("vault-2");
  EXPECT_EQ(watcher.changes, changes);
  apps_["orders"].peers = {"*"};
  hub_.node().apps().Set(apps_);
  EXPECT_THAT(Changes(*watch), ElementsAre("vault", "vault-2"));
  EXPECT_FALSE(watcher.end);
  hub_.Kill();
  EXPECT_EQ(watcher.end, Reason::kUnavailable);
}

TEST_F(Apps, ASlowWatcherHearsOfARemovalBeforeTheNameIsUsedAgain) {
  AddSilentPeer("a");
  SlowWatcher watcher;
  auto watch = hub_.api().WatchAll(kOperator, {"*", "job"});
  watch->Start(watcher);
  EXPECT_THAT(Changes(*watch), ElementsAre("a"));
  hub_.node().ChangePeers({"a"}, {});
  AddSilentPeer("a");
  EXPECT_THAT(Changes(*watch), ElementsAre("a-"));
  EXPECT_THAT(Changes(*watch), ElementsAre("a"));
  EXPECT_FALSE(watch->has_changes());
}

TEST_F(Apps, OnesBatchesDoNotKeepAnothersCallWaiting) {
  Pair(std::nullopt);
  ASSERT_TRUE(Make(kOrders, "orders"));
  async::Time asked = world_.time.Now();
  ASSERT_TRUE(Make(kOrders, "orders"));
  const async::Duration alone = world_.time.Now() - asked;

  std::vector<async::Handle> batches(64);
  for (async::Handle& batch : batches) {
    batch = sensor_.api().CreateAll(kBilling, {"hub", "billing"}, 32, {0s, 1h}, [](const auto&) {});
  }
  asked = world_.time.Now();
  ASSERT_TRUE(Make(kOrders, "orders"));
  EXPECT_LT(world_.time.Now() - asked, 12 * alone);  // Behind eight from each, it would be 33.
}

TEST_F(Apps, APeerThatKeepsChangingHoldsUpNoOther) {
  for (const char* name : {"a", "b"}) AddSilentPeer(name);
  SlowWatcher watcher;
  auto watch = hub_.api().WatchAll(kOperator, {"*", "job"});
  watch->Start(watcher);
  EXPECT_THAT(Changes(*watch, 1), ElementsAre("a"));
  AddSilentPeer("a");
  EXPECT_THAT(Changes(*watch, 1), ElementsAre("b"));
}

TEST_F(Apps, ABatchIsClaimedWholeOrNotAtAll) {
  Pair(1h);
  auto keys = Make(kOperator, "job", 20);
  PairForInstantKeys(1h);
  auto instant = Make(kOperator, "job", 3);
  ASSERT_TRUE(instant->front().instant && !keys->front().instant);
  std::ranges::move(*instant, std::back_inserter(*keys));
  std::vector<std::string> ids = IdsOf(keys);

  const std::string of_another_label = IdsOf(Make(kOperator, "other"))[0];
  for (const size_t at : {size_t{0}, size_t{10}, ids.size()}) {
    std::vector<std::string> wrong = ids;
    wrong.insert(wrong.begin() + at, of_another_label);
    EXPECT_EQ(RefusalOf(Take(kOperator, "job", wrong)), Reason::kNotFound);
  }
  EXPECT_EQ(RefusalOf(Take(kOperator, "job", {ids[0], ids[0]})), Reason::kInvalidArgument);
  EXPECT_EQ(RefusalOf(Take(kOperator, "job", {})), Reason::kInvalidArgument);

  for (int repeat = 0; repeat < 2; ++repeat) {
    const auto taken = Take(kOperator, "job", ids, "request");
    ASSERT_EQ(taken->size(), ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      EXPECT_TRUE(ConstantTimeEqual((*taken)[i].secret.Expose(), (*keys)[i].key.secret.Expose()));
    }
  }
  EXPECT_EQ(RefusalOf(Take(kOperator, "job", ids)), Reason::kNotFound);
}

TEST_F(Apps, ABatchThatCannotBeFinishedGivesNoKey) {
  apps_.clear();
  Limit([](config::Limits& limits) { limits.keys_per_peer = 10; });
  Pair(std::nullopt);
  EXPECT_EQ(RefusalOf(Make(kOperator, "job", 11)), Reason::kResourceExhausted);
  EXPECT_EQ(RefusalOf(Make(kOperator, "job", 0)), Reason::kInvalidArgument);
  EXPECT_EQ(RefusalOf(Make(kOperator, "job", 129)), Reason::kInvalidArgument);
  Run(6min);
  EXPECT_EQ(RefusalOf(Make(kOperator, "job", 10, [&] { sensor_.RemovePeer("hub"); })),
            Reason::kUnavailable);
}

TEST_F(Apps, OneCannotUseUpAnothersStoredKeys) {
  for (int config::Limits::* limit : {&config::Limits::keys_per_peer, &config::Limits::keys}) {
    Limit([&](config::Limits& limits) { (limits = {}).*limit = 12; });
    Pair(std::nullopt);
    const auto ids = IdsOf(Make(kBilling, "billing.1", 3));
    EXPECT_EQ(RefusalOf(Make(kBilling, "billing.2")), Reason::kResourceExhausted);
    EXPECT_TRUE(Make(kOperator, "job", 3));
    EXPECT_EQ(RefusalOf(Make(kOperator, "job")), Reason::kResourceExhausted);
    EXPECT_TRUE(Make(kOrders, "orders", 3));
    EXPECT_TRUE(Take(kBilling, "billing.1", ids));
    EXPECT_TRUE(Make(kBilling, "billing.2", 3));
  }
}

TEST_F(Apps, NorTheRoomForRepeatedClaims) {
  Limit([](config::Limits& limits) { limits.keys = 12; });
  PairForInstantKeys(1h);
  const auto ids = IdsOf(Make(kBilling, "billing", 4));
  EXPECT_EQ(RefusalOf(Take(kBilling, "billing", ids, "r")), Reason::kResourceExhausted);
  EXPECT_TRUE(Take(kBilling, "billing", {ids.begin(), ids.end() - 1}, "r"));
  EXPECT_TRUE(Take(kOrders, "orders", IdsOf(Make(kOrders, "orders", 3)), "r"));
}

TEST_F(Apps, NorItsCallsOrWatches) {
  Limit([](config::Limits& limits) { limits.app_calls = limits.app_watches = 1; });
  Pair(std::nullopt);
  EXPECT_TRUE(Make(kBilling, "billing", 100, [&] {
    EXPECT_EQ(RefusalOf(Make(kBilling, "billing")), Reason::kResourceExhausted);
    const int before = sensor_.handshakes;
    EXPECT_TRUE(Make(kOrders, "orders"));
    EXPECT_LT(sensor_.handshakes - before, 30);
  }));
  EXPECT_TRUE(Make(kBilling, "billing"));
  {
    const auto watch = hub_.api().Watch(kBilling, {"sensor", "billing"});
    EXPECT_EQ(RefusalOf(hub_.api().WatchAll(kBilling, {"", "billing"})),
              Reason::kResourceExhausted);
    EXPECT_TRUE(hub_.api().Watch(kOrders, {"sensor", "orders"}));
  }
  EXPECT_TRUE(hub_.api().Watch(kBilling, {"sensor", "billing"}));
}

TEST_F(Apps, TheAuditLogCannotBeForgedOrFloodedByAnUnauthorizedAccount) {
  std::vector<std::string> lines;
  hub_.node().audit().set_sink([&](const std::string& line) { lines.push_back(line); });
  EXPECT_FALSE(hub_.api().Watch(kOrders, {"x uid=0\n", ""}));
  EXPECT_THAT(lines, ElementsAre("watch denied app=orders uid=2 key=- "
                                 R"(peer=x\x20uid\x3d0\x0a label=-)"));
  for (int i = 0; i < 500; ++i) EXPECT_FALSE(hub_.api().ListPeers(AppCaller("billing", 9), {}));
  EXPECT_EQ(lines.size(), 102U);
  EXPECT_FALSE(hub_.api().ListPeers(kOrders, {"vault"}));
  Run(1min);
  EXPECT_FALSE(hub_.api().ListPeers(AppCaller("billing", 9), {}));
  EXPECT_EQ(lines.size(), 104U);
}

TEST(AppPatterns, AStarStandsForAnyText) {
  for (const auto& [pattern, text] : {std::pair{"*", ""},
                                      {"a*", "a"},
                                      {"*b", "ab"},
                                      {"a**c", "abc"},
                                      {"a*b*b", "abab"},
                                      {"*-*", "-"}}) {
    EXPECT_TRUE(config::Matches(pattern, text)) << pattern;
  }
  for (const auto& [pattern, text] : {std::pair{"a", "ab"},
                                      {"a*", "ba"},
                                      {"a*a", "a"},
                                      {"A*", "a"},
                                      {"*b*b", "ab"},
                                      {"a.c", "abc"},
                                      {"*a*b*", "ba"}}) {
    EXPECT_FALSE(config::Matches(pattern, text)) << pattern;
  }
}

TEST(AppFiles, OneThatIsCutShortIsRefused) {
  const config::App app{
      .name = "a", .account = "7", .number = 7, .labels = {"b*", "c"}, .peers = {"d", "e*"}};
  const std::string text = config::AppText(app);
  EXPECT_EQ(*config::ParseApp(text, "a.toml"), app);
  for (size_t size = 0; size + 1 < text.size(); ++size) {
    EXPECT_FALSE(config::ParseApp(text.substr(0, size), "a.toml")) << size;
  }
}

}  // namespace
}  // namespace pqkx::simulation
