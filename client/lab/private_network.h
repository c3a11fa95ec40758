// A network namespace whose every packet passes through this process. It needs no root, no device
// file and no other program.
//
// The namespace has one address, kNearAddress, on one end of a veth pair. What it sends to
// kFarAddress comes out of the other end, the tap. A frame that is written back with the two
// addresses swapped arrives as if from kFarAddress, so one kernel plays both hosts.
#pragma once

#include <functional>

#include "pqkx/result.h"

namespace pqkx::lab {

// From the block that RFC 5737 keeps for examples. Nothing leaves the namespace.
inline constexpr const char* kNearAddress = "192.0.2.1";
inline constexpr const char* kFarAddress = "192.0.2.2";

// Gains the right to make such networks, if need be by entering a user namespace, or says what the
// system lacks. The process must not have started a thread yet. Its access to files is unchanged.
Status AllowPrivateNetworks();

// Runs `build` in a new network, and hands it the tap: a packet socket, which it must close. The
// sockets and threads that it makes stay there, and the network ends with the last of them.
// Throws if the network cannot be made, or if `build` does.
void InPrivateNetwork(int mtu, const std::function<void(int tap)>& build);

}  // namespace pqkx::lab
