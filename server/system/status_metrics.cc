#include "server/system/status_metrics.h"

#include <algorithm>
#include <array>
#include <optional>

#include "common/rpc/status_counts.h"

namespace pqkx::server {
namespace {

using client::PeerStatus;
using client::PushState;
using prometheus::MetricType;
using Sample = std::optional<double>;

Sample Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}
Sample Flag(bool set) { return set ? 1 : 0; }

// A pair that does without instant keys has none of their series.
Sample OfInstantKeys(const PeerStatus& peer, double value) {
  const client::InstantKeyStatus& keys = peer.instant_keys;
  const bool used = peer.instant || keys.held + keys.made + keys.claimed > 0;
  return used ? Sample(value) : Sample();
}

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
     [](const PeerStatus& peer) { return Flag(rpc::MissesKey(peer)); }},
    {"pqkx_peer_cloned", "1 if two hosts share this host's identity, or the peer's",
     [](const PeerStatus& peer) { return Flag(!peer.fault.empty()); }},
    {"pqkx_peer_last_seen_seconds", "Time since the peer last proved itself; absent if it has not",
     [](const PeerStatus& peer) { return peer.last_seen ? Seconds(*peer.last_seen) : Sample(); }},
    {"pqkx_peer_failures_total", "Handshakes with the peer that have failed",
     [](const PeerStatus& peer) { return Sample(peer.failures); }, MetricType::Counter},
    {"pqkx_peer_sent_bytes_total", "Bytes sent to the peer, with their TCP and IP headers",
     [](const PeerStatus& peer) { return Sample(peer.bytes_sent); }, MetricType::Counter},
    {"pqkx_peer_received_bytes_total", "Bytes received from the peer, likewise",
     [](const PeerStatus& peer) { return Sample(peer.bytes_received); }, MetricType::Counter},
    {"pqkx_instant_ready", "1 if this host would make an instant key now",
     [](const PeerStatus& peer) {
       return OfInstantKeys(peer, *Flag(peer.instant_keys.expires_in.has_value()));
     }},
    {"pqkx_instant_held", "The peer's trees, and runs of its keys that claims have passed over",
     [](const PeerStatus& peer) { return OfInstantKeys(peer, peer.instant_keys.held); }},
    {"pqkx_instant_made_total", "Instant keys that this host has made",
     [](const PeerStatus& peer) { return OfInstantKeys(peer, peer.instant_keys.made); },
     MetricType::Counter},
    {"pqkx_instant_claimed_total", "Instant keys of the peer's that were claimed here",
     [](const PeerStatus& peer) { return OfInstantKeys(peer, peer.instant_keys.claimed); },
     MetricType::Counter},
    {"pqkx_instant_dropped_total", "Always 0, since limits refuse keys and drop none",
     [](const PeerStatus& peer) { return OfInstantKeys(peer, peer.instant_keys.dropped); },
     MetricType::Counter},
    {"pqkx_peer_switched", "1 once the peer uses its next identity; absent if it has none",
     [](const PeerStatus& peer) {
       return peer.next_fingerprint.empty() ? Sample() : Flag(peer.switched);
     }},
});

prometheus::ClientMetric Metric(double value, std::vector<prometheus::ClientMetric::Label> labels) {
  return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
}

void AddReplicaMetrics(const client::DaemonStatus& status,
                       std::vector<prometheus::MetricFamily>& families) {
  const auto add = [&](const char* name, const char* help, double value) {
    families.push_back({name, help, MetricType::Gauge, {Metric(value, {})}});
  };
  const auto rotates = [](const auto& replica) { return replica.self && replica.starts_rotations; };
  add("pqkx_replica_serving", "1 while this replica is in step with etcd",
      *Flag(status.etcd->serving));
  add("pqkx_replica_starts_rotations", "1 at the replica that starts the host's rotations",
      *Flag(std::ranges::any_of(status.replicas, rotates)));
  add("pqkx_replicas", "Replicas that are ready, as this one last saw them",
      std::ranges::count(status.replicas, true, &client::ReplicaStatus::ready));
  add("pqkx_etcd_revision", "The last change in etcd that this replica has seen",
      status.etcd->revision);
  if (status.etcd->size_bytes == 0) return;
  add("pqkx_etcd_size_bytes", "The database of the member that this replica uses",
      status.etcd->size_bytes);
}

void AddFleetMetrics(const client::DaemonStatus& status,
                     std::vector<prometheus::MetricFamily>& families) {
  families.push_back({"pqkx_waiting_hosts",
                      "Hosts that wait for a name that is taken",
                      MetricType::Gauge,
                      {Metric(status.waiting.size(), {})}});
  families.push_back({"pqkx_pushes", "Peers, by the state of their push", MetricType::Gauge});
  for (const PushState state : client::kPushStates) {
    families.back().metric.push_back(
        Metric(rpc::CountPushes(status, state), {{"state", std::string(Name(state))}}));
  }
  if (status.peers.empty()) return;
  families.push_back({"pqkx_peer_releases", "Peers, by the release they run", MetricType::Gauge});
  for (const auto& [release, count] : rpc::CountReleases(status)) {
    families.back().metric.push_back(Metric(count, {{"release", release}}));
  }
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
  const auto by_hand = std::ranges::count(status.peers, "", &PeerStatus::invitation);
  families.push_back({"pqkx_joined_peers",
                      "Peers that came by an invitation",
                      MetricType::Gauge,
                      {Metric(std::ssize(status.peers) - by_hand, {})}});
  families.push_back({"pqkx_suspended_peers",
                      "Peers that are not served, since their files are missing or cannot be read",
                      MetricType::Gauge,
                      {Metric(status.suspended.size(), {})}});
  families.push_back({"pqkx_problems",
                      "Problems that `pqkx status` lists, apart from those of peers and files",
                      MetricType::Gauge,
                      {Metric(status.problems.size(), {})}});
  AddFleetMetrics(status, families);
  if (status.etcd) AddReplicaMetrics(status, families);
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
