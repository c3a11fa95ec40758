#pragma once

#include <gmock/gmock.h>

#include "simulation/world.h"

namespace pqkx::simulation {

using namespace std::chrono_literals;
using testing::HasSubstr;

class SensorAndHub : public testing::Test {
 protected:
  void TearDown() override {
    if (HasFailure()) std::cout << world_.log.substr(0, 4000);
  }

  void Pair(std::optional<std::chrono::seconds> interval,
            std::optional<std::chrono::seconds> keepalive = {}) {
    config::Peer hub = hub_.AsCalled(interval);
    hub.keepalive = keepalive;
    hub_.SetPeer(sensor_.AsPeer());
    sensor_.SetPeer(hub);
  }

  void Run(async::Duration time) { world_.time.RunFor(time); }

  bool AgreeWithin(async::Duration time) {
    return world_.time.RunFor(time, [this] { return World::Agree(sensor_, hub_); });
  }

  // With a claim window of five minutes.
  void PairForInstantKeys(std::chrono::seconds interval,
                          std::optional<std::chrono::seconds> keepalive = {}) {
    Pair(interval, keepalive);
    sensor_.EditPeer("hub", [](config::Peer& hub) { hub.instant = true; });
    Run(2s);
  }

  Result<server::CreatedKey> CreateKey(async::Duration lifetime = 0s) {
    return CreateOn(sensor_, lifetime);
  }
  Result<server::Key> ClaimKey(const KeyId& id) { return ClaimOn(hub_, id); }

  Result<server::CreatedKey> CreateOn(Host& host, async::Duration lifetime = 0s,
                                      bool fresh = false) {
    std::optional<Result<server::CreatedKey>> created;
    const async::Handle call =
        host.api().Create({"test"}, {PeerOf(host), "job"}, {lifetime, 1h, fresh},
                          [&](auto outcome) { created.emplace(std::move(outcome)); });
    if (!created) world_.time.RunFor(1h, [&] { return created.has_value(); });
    return std::move(created).value();
  }

  Result<server::Key> ClaimOn(Host& host, const KeyId& id, const std::string& request_id = "") {
    std::optional<Result<server::Key>> claimed;
    host.api().Claim({"test"}, {PeerOf(host), "job"}, id.ToHex(), request_id,
                     [&](auto outcome) { claimed.emplace(std::move(outcome)); });
    world_.time.RunFor(1s, [&] { return claimed.has_value(); });
    return std::move(claimed).value();
  }

  // Whether `host` gets the very key.
  bool Claims(Host& host, const server::CreatedKey& created) {
    const auto key = ClaimOn(host, created.key.id);
    return key && ConstantTimeEqual(key->secret.Expose(), created.key.secret.Expose());
  }

  std::string PeerOf(const Host& host) const { return &host == &hub_ ? "sensor" : "hub"; }

  World world_;
  Host& hub_ = world_.Add("hub");
  Host& sensor_ = world_.Add("sensor");
  LinkModel& link_ = sensor_.link();
};

}  // namespace pqkx::simulation
