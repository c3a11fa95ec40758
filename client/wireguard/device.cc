#include "wireguard/device.h"

#include "wireguard/kernel.h"
#include "wireguard/userspace.h"

namespace pqkx::wireguard {

Result<PresharedKeys> ReadKeys(const Device& device) {
  const auto socket = PQKX_TRY(userspace::Connect(device));
  return socket ? userspace::Read(*socket) : kernel::Read(device);
}

Status WriteKeys(const Device& device, const PresharedKeys& keys) {
  const auto socket = PQKX_TRY(userspace::Connect(device));
  return socket ? userspace::Write(*socket, keys) : kernel::Write(device, keys);
}

}  // namespace pqkx::wireguard
