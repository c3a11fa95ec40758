// The link emulator: a TCP relay on loopback that delays bytes as a EmulatedLink would, and counts
// them. It runs on a thread of its own, and needs no privilege.
#pragma once

#include <cstdint>
#include <memory>

#include "lab/emulated_link.h"
#include "pqkx/client/address.h"

namespace pqkx::lab {

class Relay {
 public:
  // As the client sees them, since the relay started.
  struct Counts {
    int64_t sent = 0;
    int64_t received = 0;
  };

  // Throws if it cannot listen, or cannot resolve `target`.
  Relay(const client::Address& target, const EmulatedLink& link);
  ~Relay();

  // Connect here to reach the target.
  client::Address address() const;
  Counts counts() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::lab
