#include "common/exchange/patience.h"

#include <algorithm>

namespace pqkx::exchange {
namespace {

constexpr int kRoundTripsAllowed = 10;
constexpr int kMostDoublings = 20;  // From a LAN's round trip to the longest silence.

constexpr int kSilencesInACall = 10;
constexpr std::chrono::milliseconds kTimePerByte{5};  // 1.6 kbit/s.

}  // namespace

Patience::Duration Patience::RoundTrips(int doublings) const {
  const Duration measured = std::max(tcp_round_trip_, round_trip_.value_or(Duration()));
  const Duration plain = std::min<Duration>(kRoundTripsAllowed * measured, kLongestSilence);
  return std::min<Duration>(plain * (1 << doublings), kLongestSilence);
}

Patience::Duration Patience::ForConnecting() const {
  const int doublings = dial_timed_out_ ? 1 : 0;
  return std::max<Duration>(kConnectFloor * (round_trip_ ? 1 : 1 << doublings),
                            RoundTrips(doublings));
}

Patience::Duration Patience::ForSilence() const {
  const Duration floor = round_trip_ ? kSilenceFloor : kUnmeasuredSilence * (1 << doublings_);
  return std::min<Duration>(
      std::max({std::min(floor, highest_floor_), RoundTrips(doublings_), 2 * bulky_reply_}),
      kLongestSilence);
}

Patience::Duration Patience::ForPing() const {
  return std::max<Duration>(kPingFloor * (round_trip_ ? 1 : 1 << std::min(doublings_, 4)),
                            RoundTrips(doublings_));
}

Patience::Duration Patience::ForCall(size_t bytes) const {
  return kSilencesInACall * ForSilence() + kTimePerByte * static_cast<int64_t>(bytes);
}

void Patience::SawReply(Duration time, bool bulky) {
  if (!round_trip_) doublings_ = 0;  // They stood in for this measurement.
  if (bulky) bulky_reply_ = time;
  round_trip_ = bulky ? std::min(time, round_trip_.value_or(time)) : time;
}

void Patience::TimedOut() { doublings_ = std::min(doublings_ + 1, kMostDoublings); }

void Patience::Succeeded() {
  doublings_ /= 2;
  dial_timed_out_ = false;
}

}  // namespace pqkx::exchange
