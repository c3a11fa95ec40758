// Schemes that a peer could have until they fell to the tier insecure. Nobody can choose one now.
// Stored peers, invitations and tokens that have one still work, since to cut a sensor off would
// also end the means of mending it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pqkx/catalog.h"
#include "pqkx/config/peers.h"

namespace pqkx::config {

inline bool IsRetired(std::string_view scheme) {
  return scheme == "mceliece-348864" || scheme == "x25519+mceliece-348864";
}

// As ParsePeerScheme, for what was stored.
inline Result<std::string> ParseStoredScheme(std::string_view text) {
  const auto kem = FindKem(text);
  return kem && IsRetired((*kem)->name()) ? (*kem)->name() : ParsePeerScheme(text);
}

inline std::optional<std::string> RetirementNotice(const Peer& peer) {
  if (!IsRetired(peer.scheme)) return std::nullopt;
  return peer.scheme +
         " is now in the tier insecure, as an attack is conjectured to cost 2^94; run `pqkx peer "
         "set " +
         peer.name + " --scheme " + std::string(kDefaultScheme) +
         "` here, and the like on that host";
}

}  // namespace pqkx::config
