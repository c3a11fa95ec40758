// Chained rotations (docs/protocol.md): in place of their identities, two hosts prove that they
// hold the pair's last secret.
#pragma once

#include "pqkx/identity.h"
#include "pqkx/keys.h"

namespace pqkx {

// What the next handshake starts from.
struct Chain {
  using Id = std::array<uint8_t, 16>;

  // After either, the identities are proved again.
  static constexpr uint32_t kMostRotations = 30;
  static constexpr std::chrono::hours kLongest{24};

  struct Origin {
    KeyId secret;
    Fingerprint alice;
    Fingerprint bob;
  };

  // The fingerprints are those that the secret's handshake stands for.
  static Chain From(const SessionSecret& secret, const Fingerprint& alice, const Fingerprint& bob);
  static Id IdOf(const SessionSecret& secret, const Fingerprint& alice, const Fingerprint& bob);

  // Its id and key are all zeros. It costs what any chain costs, and proves nobody.
  static Chain ForMeasuring() { return {}; }

  Id id{};
  BoxedSecret<std::array<uint8_t, 32>> key;
  std::optional<Origin> origin;
};

}  // namespace pqkx
