// A network namespace whose every packet passes through this process. It needs no root, no device
// file and no other program.
//
// One kernel plays both hosts. Their addresses are on one end of a veth pair, and what they send
// comes out of the other end, the tap. A frame that is written back with the other host's addresses
// arrives there.
#pragma once

#include <functional>

#include "pqkx/result.h"

namespace pqkx::lab {

// How one host sees the link. Each has its own pair, since TCP remembers round trips by address.
struct Side {
  const char* own;
  const char* other;
};

// From the block that RFC 5737 keeps for examples; nothing leaves the namespace. The pairs have the
// same sum, so trading one for the other leaves a packet's checksums right.
inline constexpr Side kNearSide{"192.0.2.1", "192.0.2.4"};
inline constexpr Side kFarSide{"192.0.2.3", "192.0.2.2"};

// Gains the right to make such networks, if need be by entering a user namespace, or says what the
// system lacks. The process must not have started a thread yet. Its access to files is unchanged.
Status AllowPrivateNetworks();

// Runs `build` in a new network, and hands it the tap: a packet socket, which it must close. The
// sockets and threads that it makes stay there, and the network ends with the last of them.
// Throws if the network cannot be made, or if `build` does.
void InPrivateNetwork(int mtu, const std::function<void(int tap)>& build);

}  // namespace pqkx::lab
