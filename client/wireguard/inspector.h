// `pqkx wireguard --check`.
#pragma once

#include "wireguard/tunnels.h"

namespace pqkx::wireguard {

struct Inspection {
  std::vector<TunnelReport> tunnels;
  std::vector<Error> bad_files;  // Each may be that of a tunnel which nobody looks after.

  bool passed() const;
};

// Runs `reactor`, and changes nothing. It waits for the daemon as long as for WireGuard. Fails if
// there is no tunnel, or if `reactor` is stopped meanwhile.
Result<Inspection> InspectTunnels(net::Reactor& reactor, const Options& options);

}  // namespace pqkx::wireguard
