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

  Result<server::CreatedKey> CreateKey(async::Duration lifetime = 0s) {
    std::optional<Result<server::CreatedKey>> created;
    const async::Handle call =
        sensor_.api().Create({"test"}, {"hub", "job"}, lifetime, 1h,
                             [&](auto outcome) { created.emplace(std::move(outcome)); });
    world_.time.RunFor(1h, [&] { return created.has_value(); });
    return std::move(created).value();
  }

  Result<server::Key> ClaimKey(const KeyId& id) {
    std::optional<Result<server::Key>> claimed;
    hub_.api().Claim({"test"}, {"sensor", "job"}, id.ToHex(), "",
                     [&](auto outcome) { claimed.emplace(std::move(outcome)); });
    world_.time.RunFor(1s, [&] { return claimed.has_value(); });
    return std::move(claimed).value();
  }

  World world_;
  Host& hub_ = world_.Add("hub");
  Host& sensor_ = world_.Add("sensor");
  LinkModel& link_ = sensor_.link();
};

}  // namespace pqkx::simulation
