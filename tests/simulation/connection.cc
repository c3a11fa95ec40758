#include "simulation/connection.h"

namespace pqkx::simulation {
namespace {

using namespace std::chrono_literals;

constexpr size_t kGreetingBytes = 60;
constexpr size_t kPingBytes = 17;
constexpr int kMostResends = 15;  // Linux's.

}  // namespace

Connection::Connection(Network& network, Network::Site& from, Network::Site& to,
                       const std::string& source, const exchange::DialRequest& request)
    : network_(network),
      from_(from),
      to_(to),
      node_(to.mute ? nullptr : to.node),
      keepalive_(request.keepalive),
      segment_bytes_(request.segment_bytes != 0 ? request.segment_bytes : 1500 - kHeaderBytes),
      inbound_(std::make_shared<server::InboundConnection>()) {
  inbound_->id = network.NewConnectionId();
  inbound_->source = source;
  directions_[kBob].last_arrival = time().Now();
  if (node_) inbound_->opened = node_->Now();
}

void Connection::Open() {
  from_.connections.push_back(weak_from_this());
  to_.connections.push_back(weak_from_this());
  inbound_->measure = [weak = weak_from_this()] {
    const auto self = weak.lock();
    return self ? self->Measure(kBob) : exchange::LinkReading();
  };
  Send(kAlice, kGreetingBytes, [] {});
  if (node_) Send(kBob, kGreetingBytes, [] {});
  if (keepalive_.count() > 0) PingWhenQuiet();
}

void Connection::Send(End from, size_t bytes, async::Job arrive) {
  Direction& direction = directions_[from];
  if (direction.given_up) return;
  const bool idle = direction.waiting.empty();
  direction.sent += bytes;
  int left = static_cast<int>(bytes);
  for (; left > segment_bytes_; left -= segment_bytes_) {
    direction.waiting.push_back({segment_bytes_});
  }
  direction.waiting.push_back({left, std::move(arrive)});
  if (idle) Transmit(from);
}

void Connection::Transmit(End from) {
  Direction& direction = directions_[from];
  const int packet = direction.waiting.front().bytes + kHeaderBytes;
  link().ip_bytes += packet;
  const bool lost = forgotten_ || from_.link.cut || to_.link.cut ||
                    packet > link().largest_packet || network_.dice().Percent(link().loss_percent);
  if (lost) {
    const async::Duration wait =
        std::min<async::Duration>((link().round_trip + 200ms) * (1 << direction.resends), 120s);
    if (++direction.resends > kMostResends) {
      // What waits may hold this connection.
      return time().Defer([self = shared_from_this(), &direction] {
        self->Forget();
        direction.given_up = true;
        const auto dropped = std::exchange(direction.waiting, {});
      });
    }
    return time().After(wait, [self = shared_from_this(), from] { self->Transmit(from); });
  }
  direction.resends = 0;
  const async::Duration sending = async::Duration(8s) * packet / link().bits_per_second;
  time().After(sending, [this, self = shared_from_this(), from, &direction] {
    // A link that has just become faster must not reorder the segments.
    direction.next_arrival = std::max(direction.next_arrival, time().Now() + link().round_trip / 2);
    time().After(direction.next_arrival - time().Now(),
                 [self, from, segment = std::move(direction.waiting.front())] {
                   self->Arrive(from, segment);
                 });
    direction.waiting.pop_front();
    if (!direction.waiting.empty()) Transmit(from);
  });
}

void Connection::Arrive(End from, const Segment& segment) {
  Direction& direction = directions_[from];
  if (from == kAlice && killed_) {
    return Send(kBob, 0, [this] { TellReset(); });
  }
  direction.arrived += segment.bytes;
  direction.last_arrival = time().Now();
  link().ip_bytes += kHeaderBytes;
  time().After(link().round_trip / 2, [self = shared_from_this(), &direction,
                                       bytes = segment.bytes] { direction.acknowledged += bytes; });
  if (segment.arrive && (from == kBob || node_)) segment.arrive();
}

exchange::LinkReading Connection::Measure(End end) const {
  const Direction& out = directions_[end];
  const Direction& in = directions_[1 - end];
  return {.bytes_received = in.arrived,
          .bytes_delivered = out.acknowledged,
          .has_undelivered = out.sent > out.acknowledged,
          .round_trip = link().round_trip,
          .since_received = link().deaf_to_silence ? 0s : time().Now() - in.last_arrival};
}

void Connection::PingWhenQuiet() {
  if (closed_) return;
  const async::Duration quiet = time().Now() - directions_[kBob].last_arrival;
  if (quiet < keepalive_) {
    return time().After(keepalive_ - quiet, [self = shared_from_this()] { self->PingWhenQuiet(); });
  }
  Send(kAlice, kPingBytes, [this] { Send(kBob, kPingBytes, [this] { PingWhenQuiet(); }); });
}

// The kernel of a killed daemon sends one reset at once, and another for each segment that comes.
void Connection::Kill(const Network::Site& victim) {
  if (&victim != &to_) return Close();
  node_ = nullptr;
  killed_ = true;
  if (!from_.link.cut && !to_.link.cut && !forgotten_) Send(kBob, 0, [this] { TellReset(); });
}

void Connection::TellReset() {
  for (const auto& weak : std::exchange(on_reset_, {})) {
    if (const auto job = weak.lock()) (*job)();
  }
}

void Connection::Close() {
  if (std::exchange(closed_, true)) return;
  Send(kAlice, 0, [this] {
    for (const auto& weak : sessions_) {
      if (const auto session = weak.lock()) session->OnHangUp();
    }
  });
}

}  // namespace pqkx::simulation
