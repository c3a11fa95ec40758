// WireGuard's cross-platform control protocol, which wireguard-go speaks: lines of NAME=VALUE on a
// Unix socket.
#pragma once

#include <memory>

#include "wireguard/control_socket.h"

namespace pqkx::wireguard::userspace {

// Null if no program serves that interface.
Result<std::unique_ptr<ControlSocket>> Connect(const Device& device);

Result<PresharedKeys> Read(const ControlSocket& socket);
Status Write(const ControlSocket& socket, const PresharedKeys& keys);

}  // namespace pqkx::wireguard::userspace
