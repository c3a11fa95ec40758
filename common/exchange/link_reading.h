#pragma once

#include <cstdint>

#include "common/async/clock.h"

namespace pqkx::exchange {

// What TCP knows of a connection. All zero once it has closed.
struct LinkReading {
  uint64_t bytes_received = 0;
  uint64_t bytes_delivered = 0;  // Ours that the other end has acknowledged.
  bool has_undelivered = false;
  async::Duration round_trip{};
  async::Duration since_received{};

  // Readings further apart could have several pings between them, which would pass for progress.
  static constexpr std::chrono::milliseconds kLongestBetweenReadings{2500};

  // Whether more has moved since `earlier` than a ping and its reply, which prove no progress.
  bool MovedSince(const LinkReading& earlier) const {
    constexpr uint64_t kPingBytes = 64;
    return bytes_received + bytes_delivered >
           earlier.bytes_received + earlier.bytes_delivered + kPingBytes;
  }
};

}  // namespace pqkx::exchange
