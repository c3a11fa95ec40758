// The link emulator: a TCP relay on loopback that carries bytes as an EmulatedLink would, and
// counts them. It runs on threads of its own.
//
//   bytes:    client -- forwarder, which delays them -- target
//   packets:  client -- forwarder == PacketLink, in a private network == forwarder -- target
#pragma once

#include <cstdint>
#include <memory>

#include "lab/emulated_link.h"
#include "lab/packet_link.h"
#include "pqkx/client/address.h"

namespace pqkx::lab {

class Relay {
 public:
  // As the client sees them, since the relay started.
  struct Counts {
    Counts operator+(const Counts& other) const { return Plus(other, 1); }
    Counts operator-(const Counts& other) const { return Plus(other, -1); }
    Counts Plus(const Counts& other, int times) const;

    int64_t sent = 0;
    int64_t received = 0;
    PacketLink::Counts ip;  // Zero unless the link carries packets.
  };

  // Throws if it cannot listen, or cannot resolve `target`. A link that carries packets needs
  // AllowPrivateNetworks first, and has other losses for each `turn` of one seed.
  Relay(const client::Address& target, const EmulatedLink& link, int turn = 0);
  ~Relay();

  // Connect here to reach the target.
  client::Address address() const;
  Counts counts() const;

 private:
  class Forwarder;

  std::unique_ptr<PacketLink> packet_link_;
  std::unique_ptr<Forwarder> near_;
  std::unique_ptr<Forwarder> far_;
};

}  // namespace pqkx::lab
