#include "server/system/status_metrics.h"

#include <array>
#include <optional>

namespace pqkx::server {
namespace {

using client::PeerStatus;
using prometheus::MetricType;
using Sample = std::optional<double>;

Sample Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}
Sample Flag(bool set) { return set ? 1 : 0; }

struct PeerSeries {
  const char* name;
  const char* help;
  Sample (*sample)(const PeerStatus&);
  MetricType type = MetricType::Gauge;
};

constexpr auto kPeerSeries = std::to_array<PeerSeries>({
    {"pqkx_stored_keys", "Keys that a peer created, and that wait to be claimed",
     [](const PeerStatus& peer) { return Sample(peer.stored_keys); }},
    {"pqkx_key_age_seconds", "Age of the rotating key in force; absent if there is none",
     [](const PeerStatus& peer) { return peer.key ? Seconds(peer.key->age) : Sample(); }},
    {"pqkx_key_expires_in_seconds", "Time left to the rotating key; absent if there is none",
     [](const PeerStatus& peer) { return peer.key ? Seconds(peer.key->expires_in) : Sample(); }},
    {"pqkx_key_missing", "1 if the peer should have a rotating key, and has none",
     [](const PeerStatus& peer) { return Flag(peer.role != Role::kNone && !peer.key); }},
    {"pqkx_peer_cloned", "1 if two hosts share this host's identity, or the peer's",
     [](const PeerStatus& peer) { return Flag(!peer.fault.empty()); }},
    {"pqkx_peer_last_seen_seconds", "Time since the peer last proved itself; absent if it has not",
     [](const PeerStatus& peer) { return peer.last_seen ? Seconds(*peer.last_seen) : Sample(); }},
    {"pqkx_peer_failures_total", "Handshakes with the peer that have failed",
     [](const PeerStatus& peer) { return Sample(peer.failures); }, MetricType::Counter},
});

prometheus::ClientMetric Metric(double value, std::vector<prometheus::ClientMetric::Label> labels) {
  return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
}

}  // namespace

std::vector<prometheus::MetricFamily> StatusMetrics(const client::DaemonStatus& status) {
  std::vector<prometheus::MetricFamily> families{
      {"pqkx_build_info",
       "Always 1",
       MetricType::Gauge,
       {Metric(1, {{"backend", status.backend}, {"version", status.version}})}},
      {"pqkx_reload_failed",
       "1 while a file is broken, and so not in effect",
       MetricType::Gauge,
       {Metric(*Flag(!status.reload_error.empty()), {})}}};
  for (const PeerSeries& series : kPeerSeries) {
    prometheus::MetricFamily family{series.name, series.help, series.type};
    for (const PeerStatus& peer : status.peers) {
      if (const Sample value = series.sample(peer)) {
        family.metric.push_back(Metric(*value, {{"peer", peer.name}}));
      }
    }
    if (!family.metric.empty()) families.push_back(std::move(family));
  }
  return families;
}

}  // namespace pqkx::server
