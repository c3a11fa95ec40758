// The pre-shared keys of a WireGuard interface's peers. This speaks WireGuard's own two control
// protocols, since every command of `wg` that writes a key also creates a peer that is missing.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "pqkx/secret.h"

namespace pqkx::wireguard {

inline constexpr uint32_t kWireGuardKeyLength = 32;

// By the 32 bytes of each peer's public key. A peer that has none has zeros.
using PresharedKeys = std::map<std::string, SecretBytes>;

struct Device {
  std::string name;
  std::chrono::microseconds timeout;  // For each answer.
};

// Both are kNotFound if there is no such interface. A write passes over a peer that it lacks.
Result<PresharedKeys> ReadKeys(const Device& device);
Status WriteKeys(const Device& device, const PresharedKeys& keys);

}  // namespace pqkx::wireguard
