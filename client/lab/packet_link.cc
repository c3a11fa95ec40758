#include "lab/packet_link.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "lab/private_network.h"

namespace pqkx::lab {
namespace {

// Only the kernel's TCP writes to the wire, and it uses no IP options.
struct [[gnu::packed]] FrameHeaders {
  ether_header ethernet;
  iphdr ip;
  tcphdr tcp;
};

std::mt19937 Dice(int seed, int number, int kind) {
  std::seed_seq seeds{seed, number, kind};
  return std::mt19937(seeds);
}

// From 0 up to 1. The standard's distributions differ between libraries, and a seed must not.
double Roll(std::mt19937& dice) { return dice() * 0x1p-32; }

timespec TimeUntil(Clock::time_point time) {
  const std::chrono::nanoseconds left = std::max(time - Clock::now(), Clock::duration());
  return {static_cast<time_t>(left.count() / 1'000'000'000),
          static_cast<long>(left.count() % 1'000'000'000)};
}

}  // namespace

PacketLane::PacketLane(const EmulatedLink& link, int number)
    : lane_(link),
      shape_(link.packets.value()),
      dice_{Dice(shape_.seed, number, 0), Dice(shape_.seed, number, 1)} {}

std::optional<Clock::time_point> PacketLane::Send(Clock::time_point now, size_t bytes,
                                                  bool has_data) {
  std::mt19937& dice = dice_[has_data];
  const bool lost = 100 * Roll(dice) < shape_.loss_percent;
  const std::chrono::microseconds jitter(static_cast<int64_t>(Roll(dice) * shape_.jitter_us));
  const Clock::time_point arrival = lane_.Send(now, bytes) + jitter;  // A lost one takes its turn.
  if (lost) return std::nullopt;
  return last_arrival_ = std::max(last_arrival_, arrival);
}

PacketLink::PacketLink(int tap, const EmulatedLink& link, int turn)
    : tap_(tap),
      stop_(eventfd(0, EFD_CLOEXEC)),
      up_{PacketLane(link, 2 * turn)},
      down_{PacketLane(link, 2 * turn + 1)} {
  if (!stop_) throw std::system_error(errno, std::generic_category(), "starting the link");
  thread_ = std::jthread([this] { Carry(); });
}

PacketLink::~PacketLink() { eventfd_write(stop_.get(), 1); }

PacketLink::Counts PacketLink::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void PacketLink::Carry() {
  std::array<pollfd, 2> events{{{stop_.get(), POLLIN}, {tap_.get(), POLLIN}}};
  while (events[0].revents == 0) {
    // Each delivery can make TCP send, and the tap has room for only a few hundred frames.
    TakeFrames();
    const auto next_arrival = [](const Way* way) {
      return way->flying.empty() ? Clock::now() + std::chrono::hours(1) : way->flying[0].arrival;
    };
    Way* const next = std::ranges::min({&up_, &down_}, {}, next_arrival);
    if (next_arrival(next) <= Clock::now()) {
      const Bytes& frame = next->flying[0].frame;
      send(tap_.get(), frame.data(), frame.size(), 0);
      next->flying.pop_front();
    } else {
      const timespec wait = TimeUntil(next_arrival(next));
      ppoll(events.data(), events.size(), &wait, nullptr);
    }
  }
}

void PacketLink::TakeFrames() {
  std::array<uint8_t, 16 << 10> frame;
  for (ssize_t size; (size = recv(tap_.get(), frame.data(), frame.size(), MSG_DONTWAIT)) > 0;) {
    FrameHeaders headers;
    std::memcpy(&headers, frame.data(), sizeof headers);
    const bool up = headers.ip.saddr == inet_addr(kNearSide.own);
    const Side& receiver = up ? kFarSide : kNearSide;
    headers.ip.saddr = inet_addr(receiver.other);
    headers.ip.daddr = inet_addr(receiver.own);
    std::memcpy(frame.data(), &headers, sizeof headers);

    const size_t bytes = ntohs(headers.ip.tot_len);
    Way& way = up ? up_ : down_;
    const auto arrival =
        way.lane.Send(Clock::now(), bytes, bytes > sizeof(iphdr) + 4 * headers.tcp.doff);
    if (arrival) way.flying.push_back({*arrival, Bytes(frame.begin(), frame.begin() + size)});

    const std::lock_guard lock(mutex_);
    (up ? counts_.sent : counts_.received) += bytes;
    ++counts_.packets;
    counts_.lost += !arrival;
  }
}

}  // namespace pqkx::lab
