// Three replicas of a hub, each with a clock of its own. tests/e2e has the real etcd.
#pragma once

#include <gtest/gtest.h>

#include "simulation/hub.h"

namespace pqkx::simulation {

// Their stores are used directly, since thousands of handshakes would be slow.
class Replicas : public Hub {
 public:
  static constexpr int kCount = 3;

  explicit Replicas(uint64_t seed = 1) : Hub(kCount, seed) {
    SetPeer({.name = "pi"});
    time.RunFor(std::chrono::seconds(2));
  }

  void Restart(int number) {
    machines[number].Kill();
    machines[number].Start();
  }

  void RestartAll(async::Duration away = {}) {
    for (HubMachine& machine : machines) machine.Kill();
    time.RunFor(away);
    for (HubMachine& machine : machines) machine.Start();
    ASSERT_TRUE(time.RunFor(std::chrono::seconds(15), [this] { return AllServe(); })) << world.log;
  }

  // As `keys = "memory"` has it.
  void KeepNothingOnDisk() {
    for (HubMachine& machine : machines) machine.host.disk.lasts = false;
    RestartAll();
  }

  replica::Replica& operator[](int number) { return machines[number].replica(); }

  server::Key NewKey(int number, async::Duration lifetime) {
    server::Key key{{}, SecretBytes(32), machines[number].machine.Now() + lifetime};
    dice.Fill(key.id.bytes).value();
    dice.Fill(key.secret.Expose()).value();
    return key;
  }

  Result<KeyId> TryToPut(int number, async::Duration lifetime) {
    server::Key key = NewKey(number, lifetime);
    const KeyId id = key.id;
    std::optional<Status> stored;
    (*this)[number].store().Put(peer, "job", std::move(key), quota,
                                [&](const Status& status) { stored = status; });
    time.RunFor(std::chrono::minutes(1), [&] { return stored.has_value(); });
    PQKX_TRY(stored.value());
    return id;
  }
  KeyId Put(int number, async::Duration lifetime) { return TryToPut(number, lifetime).value(); }

  // Empty if it gets the key.
  std::string Refusal(int number, const KeyId& id, const std::string& label = "job") {
    std::optional<std::string> refusal;
    (*this)[number].store().Take(peer, {{id}, label}, [&](const auto& keys) {
      refusal = keys ? "" : keys.error().message();
    });
    time.RunFor(std::chrono::minutes(1), [&] { return refusal.has_value(); });
    return refusal.value();
  }
  bool Claims(int number, const KeyId& id) { return Refusal(number, id).empty(); }

  void Change(int number, server::TreeChange change) {
    std::optional<Status> changed;
    (*this)[number].store().ChangeTrees(peer, std::move(change), quota,
                                        [&](const Status& status) { changed = status; });
    time.RunFor(std::chrono::minutes(1), [&] { return changed.has_value(); });
    changed.value().value();
  }

  // Holds an open tree of the peer's, and returns the ids of its first keys.
  std::vector<KeyId> Hold(const KeyId& rotation, size_t keys) {
    Change(0, {.hold = server::NewTree{{rotation}, std::chrono::minutes(5)}});
    KeyTree tree({rotation});
    std::vector<KeyId> ids(keys);
    for (KeyId& id : ids) id = tree.Make("job", 32).value().id;
    return ids;
  }

  PretendTime& time = world.time;
  Dice& dice = world.dice;
  const server::PeerId peer = server::PeerIdOf("pi");
  server::KeyStore::Quota quota{10'000, 10'000};
};

}  // namespace pqkx::simulation
