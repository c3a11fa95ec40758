// Carries the IP packets of a private network as an EmulatedLink would, so that the kernel's own
// TCP meets the delay and the loss.
#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "lab/emulated_link.h"
#include "pqkx/bytes.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::lab {

// One direction of a link that carries packets. The queue before it has no limit.
class PacketLane {
 public:
  // Lanes with one seed and one `number` lose the same packets.
  PacketLane(const EmulatedLink& link, int number);

  // When a packet of `bytes`, handed over at `now`, arrives. None if it is lost on the way.
  std::optional<Clock::time_point> Send(Clock::time_point now, size_t bytes, bool has_data);

 private:
  Lane lane_;
  PacketShape shape_;
  // Bare acknowledgements come and go with timing, so they draw apart from the packets with data.
  std::array<std::mt19937, 2> dice_;
  Clock::time_point last_arrival_;
};

class PacketLink {
 public:
  // As the near side sees them, with what was lost.
  struct Counts {
    int64_t sent = 0;
    int64_t received = 0;
    int64_t packets = 0;
    int64_t lost = 0;
  };

  // Takes over `tap`, from InPrivateNetwork.
  PacketLink(int tap, const EmulatedLink& link, int turn);
  ~PacketLink();

  Counts counts() const;

 private:
  struct Flight {
    Clock::time_point arrival;
    Bytes frame;
  };
  struct Way {
    PacketLane lane;
    std::deque<Flight> flying;  // In order of arrival.
  };

  void Carry();
  void TakeFrames();

  const config::Descriptor tap_;
  const config::Descriptor stop_;
  Way up_;
  Way down_;
  mutable std::mutex mutex_;
  Counts counts_;
  std::jthread thread_;
};

}  // namespace pqkx::lab
