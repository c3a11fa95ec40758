#pragma once

#include <string>

#include "common/net/reactor.h"

namespace pqkx::wireguard {

// Gives `changed` the name of each interface that appears, or whose state or addresses are set.
// WireGuard announces no change of a key, but a network manager that resets one also does these.
[[nodiscard]] async::Handle OnLinkEvents(net::Reactor& reactor,
                                         async::Callback<const std::string&> changed);

}  // namespace pqkx::wireguard
