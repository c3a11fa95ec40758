#include "server/node/link_budget.h"

#include <algorithm>

#include "common/config/keepalive.h"

namespace pqkx::server {
namespace {

using std::chrono::seconds;

constexpr seconds kEagerInterval{120};

constexpr int kTriesInAnInterval = 12;
constexpr seconds kLongestFreeBackoff{900};
constexpr int kFurtherWhenCostly = 4;  // An Offer and its Answer cost 7 kB, and a dial 0.1 to 1.
constexpr seconds kEagerDespiteRefusals{300};  // The operator may be about to add this host.
constexpr seconds kLeastCostlyBackoff{60};

}  // namespace

seconds KeepaliveOf(const config::Peer& peer) {
  return peer.keepalive.value_or(config::DefaultKeepalive(peer.rotate.value_or(kEagerInterval)));
}

Rotation::Timing BackoffAfter(seconds interval, const client::HandshakeReport& report,
                              async::Duration failing_for) {
  const seconds slack =
      std::clamp((interval - kEagerInterval) / kTriesInAnInterval, seconds(0), kLongestFreeBackoff);
  const Reason reason = report.secret.error().reason();
  const bool refused = reason != Reason::kUnavailable && reason != Reason::kDeadlineExceeded;
  const bool costly = slack.count() > 0 ? refused || report.bytes_sent > 0
                                        : refused && failing_for > kEagerDespiteRefusals;
  if (!costly) return {.longest_backoff = Rotation::kLongestBackoff + slack};
  return {.longest_backoff = kLeastCostlyBackoff + kFurtherWhenCostly * slack,
          .backoff_growth = kFurtherWhenCostly};
}

}  // namespace pqkx::server
