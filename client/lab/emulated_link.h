// A network link as a few numbers, and when bytes or packets sent over it arrive.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lab/statistics.h"
#include "pqkx/result.h"

namespace pqkx::lab {

// What only a link that carries IP packets can have. Each applies in both directions.
struct PacketShape {
  bool operator==(const PacketShape&) const = default;

  double loss_percent = 0;
  int64_t jitter_us = 0;  // A packet takes up to this much longer, but overtakes no other.
  int mtu = 1500;
  int seed = 0;  // Decides which packets are lost, and each one's jitter.
};

// What is added to the real path to the daemon.
struct EmulatedLink {
  // Such as "lte (50ms round trip, 10 Mbit/s)".
  std::string ToString() const;
  bool lossy() const { return packets && packets->loss_percent > 0; }
  bool operator==(const EmulatedLink&) const = default;

  std::string name = "direct";
  bool emulated = false;
  int64_t rtt_us = 0;
  int64_t bits_per_second = 0;  // In each direction. 0 is no limit.

  // Without this the link delays a stream of bytes, and has no headers or slow start.
  std::optional<PacketShape> packets;
};

// "direct", which adds nothing, and then the emulated ones.
std::span<const EmulatedLink> LinkPresets();

// In either letter case, with or without hyphens.
Result<EmulatedLink> FindLink(std::string_view name);

// Such as "64kbit" or "1.5 Mbit/s", in bits a second. The prefixes are powers of 1000.
Result<int64_t> ParseRate(std::string_view text);
std::string RateText(int64_t bits_per_second);

// Such as "2%", as a percentage. Only "0" may omit the sign.
Result<double> ParseLoss(std::string_view text);

// How long the link is busy with `bytes`.
Clock::duration SendingTime(const EmulatedLink& link, size_t bytes);

// One direction of a link, which all its connections share: bytes wait their turn, leave at the
// link's rate, and then travel for half a round trip.
class Lane {
 public:
  explicit Lane(EmulatedLink link) : link_(std::move(link)) {}

  // When the last of `bytes`, handed over at `now`, arrives.
  Clock::time_point Send(Clock::time_point now, size_t bytes);

 private:
  EmulatedLink link_;
  Clock::time_point idle_from_;
};

// When each end may first send, if the client's SYN leaves at `now`.
struct Established {
  Established(const EmulatedLink& link, Clock::time_point now);

  Clock::time_point client;  // The SYN-ACK is back: one round trip.
  Clock::time_point server;  // The ACK has arrived: one and a half.
};

}  // namespace pqkx::lab
