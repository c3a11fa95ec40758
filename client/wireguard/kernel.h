// The kernel's WireGuard, through generic netlink as <linux/wireguard.h> describes it.
#pragma once

#include "wireguard/device.h"

namespace pqkx::wireguard::kernel {

Result<PresharedKeys> Read(const Device& device);
Status Write(const Device& device, const PresharedKeys& keys);

}  // namespace pqkx::wireguard::kernel
