// A network link as two numbers, and when bytes sent over it arrive.
//
// Not modelled: loss, jitter, TCP's slow start and acknowledgements, packet headers, and the time
// that a radio takes to wake. Each of them makes a real link slower.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lab/statistics.h"
#include "pqkx/result.h"

namespace pqkx::lab {

// What is added to the real path to the daemon.
struct EmulatedLink {
  // Such as "lte (50ms round trip, 10 Mbit/s)".
  std::string ToString() const;
  bool operator==(const EmulatedLink&) const = default;

  std::string name = "direct";
  bool emulated = false;
  int64_t rtt_us = 0;
  int64_t bits_per_second = 0;  // In each direction. 0 is no limit.
};

// "direct", which adds nothing, and then the emulated ones.
std::span<const EmulatedLink> LinkPresets();

// In either letter case, with or without hyphens.
Result<EmulatedLink> FindLink(std::string_view name);

// Such as "64kbit" or "1.5 Mbit/s", in bits a second. The prefixes are powers of 1000.
Result<int64_t> ParseRate(std::string_view text);
std::string RateText(int64_t bits_per_second);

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
