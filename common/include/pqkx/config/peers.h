// DIR/peers/NAME.toml: the hosts with which this one shares keys.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "pqkx/catalog.h"
#include "pqkx/client/address.h"
#include "pqkx/config/paths.h"
#include "pqkx/identity.h"

namespace pqkx::config {

inline constexpr size_t kMostPeers = 10'000;

// The WireGuard peer whose pre-shared key follows the rotating key.
struct WireGuardPeer {
  std::string interface;
  std::string public_key;  // In base64, as `wg` shows it.

  std::string ToString() const { return interface + ":" + public_key; }
  bool operator==(const WireGuardPeer&) const = default;
};

struct Peer {
  std::string name;
  Fingerprint fingerprint;
  std::optional<client::Address> endpoint;     // None if only the peer calls.
  std::string scheme{kDefaultScheme};          // As the catalog spells it; never `insecure`.
  std::optional<std::chrono::seconds> rotate;  // Set only with an endpoint.
  std::optional<WireGuardPeer> wireguard;

  bool operator==(const Peer&) const = default;
};

// Each checks one field as a person typed it, and returns the form that Peer holds.
Result<std::string> ParsePeerName(std::string_view text);
Result<client::Address> ParseEndpoint(std::string_view text);
Result<std::string> ParsePeerScheme(std::string_view text);
Result<std::chrono::seconds> ParseRotation(std::string_view text);
Result<WireGuardPeer> ParseWireGuardPeer(std::string_view text);  // INTERFACE:PUBLIC_KEY

// The contents of a peer's file. Errors name `path` and the line.
Result<Peer> ParsePeer(std::string_view toml, const std::filesystem::path& path);
std::string PeerText(const Peer& peer);

// Every peer, by name. Fails if any file is wrong, or if two peers share a fingerprint or a
// WireGuard peer, or if one has the host's `own` fingerprint.
Result<std::vector<Peer>> LoadPeers(const Paths& paths, const std::optional<Fingerprint>& own);
Result<Peer> LoadPeer(const Paths& paths, std::string_view name);

// Refuses whatever would make LoadPeers fail. Without `replace`, also refuses to change a peer.
Status SavePeer(const Paths& paths, const Peer& peer, const std::optional<Fingerprint>& own,
                bool replace);
Status RemovePeer(const Paths& paths, std::string_view name);

}  // namespace pqkx::config
