// The tunnels whose pre-shared keys are pqkx's to write. Only this list tells a key that was left
// there, or a placeholder after a boot, from one on which the operator relies. It holds no secret.
#pragma once

#include <vector>

#include "pqkx/config/peers.h"

namespace pqkx::wireguard {

struct NamedTunnel {
  std::string peer;
  config::WireGuardPeer wireguard;
};

// The tunnel that each peer's file names, even a file that is otherwise bad.
std::vector<NamedTunnel> StatedTunnels(const config::Paths& paths);

// Where there is no list yet, the stated tunnels were set up for a release that kept none, unless
// the host's identity is of a later one.
std::vector<NamedTunnel> LoadTunnelList(const config::Paths& paths);
Status SaveTunnelList(const config::Paths& paths, std::span<const NamedTunnel> tunnels);

// Makes the list unless it exists. Call it before saving a peer's new tunnel, which would otherwise
// pass for an old one.
Status StartTunnelList(const config::Paths& paths);

}  // namespace pqkx::wireguard
