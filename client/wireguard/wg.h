// Pre-shared keys of WireGuard peers, read and written through the `wg` program.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "pqkx/secret.h"

namespace pqkx::wireguard {

inline constexpr uint32_t kWireGuardKeyLength = 32;

// Keys by the public key of their WireGuard peer.
using PresharedKeys = std::map<std::string, SecretBytes>;

// What became of each key, by the same public key.
using KeyOutcomes = std::map<std::string, Status>;

class WgInterface {
 public:
  // `timeout` bounds each run of `wg`.
  WgInterface(std::string name, std::chrono::microseconds timeout)
      : name_(std::move(name)), timeout_(timeout) {}

  // Whether each key is in place. kNotFound: no such peer or interface. kAborted: another key.
  KeyOutcomes Compare(const PresharedKeys& wanted) const;

  // Writes the keys that differ, then compares again, since `wg` can succeed and do nothing.
  // It leaves out a peer that the interface lacks, which `wg set` would create.
  KeyOutcomes Apply(const PresharedKeys& wanted) const;

 private:
  std::string name_;
  std::chrono::microseconds timeout_;
};

}  // namespace pqkx::wireguard
