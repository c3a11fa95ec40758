#include "wireguard/tunnels.h"

#include <fmt/core.h>

#include <algorithm>

#include "pqkx/random.h"
#include "pqkx/text.h"
#include "wireguard/static_key.h"

namespace pqkx::wireguard {
namespace {

constexpr const char* kWireGuardLabel = "wireguard";

std::string WhyNoKey(const follower::FollowedKey& state) {
  if (state.error) return state.error->message();
  return state.heard ? "no rotating key is in force; see `pqkx status`"
                     : "the daemon has not answered yet";
}

// The key that `report`'s tunnel should have. Notes in `report` what that is, or why there is none.
std::optional<SecretBytes> WantedKey(const follower::FollowedKey& state, const config::Paths& paths,
                                     TunnelReport& report) {
  report = {report.peer, report.wireguard};
  if (!state.key) {
    report.problem = WhyNoKey(state);
    return std::nullopt;
  }
  report.key_id = state.key->id;
  const auto static_key = LoadStaticKey(paths, report.peer);
  if (!static_key) {
    report.problem = static_key.error().message();
    return std::nullopt;
  }
  report.mixed = static_key->has_value();
  return report.mixed ? Mix(**static_key, state.key->secret) : state.key->secret.Clone();
}

}  // namespace

Error NoTunnels(const config::Paths& paths) {
  return {Reason::kNotFound, "no peer in ", paths.peers().string(),
          " has a tunnel yet; see `peer add --wireguard`"};
}

Tunnels::Tunnels(net::Reactor& reactor, Options options, async::Job changed)
    : options_(std::move(options)),
      follower_(reactor, {options_.paths.socket, kWireGuardLabel, kWireGuardKeyLength},
                std::move(changed)) {}

void Tunnels::Configure(const config::PeerFolder::Changes& changes) {
  for (const std::string& name : changes.removed) Retire(name);
  // All of these first, since two peers may have swapped their tunnels.
  for (const config::Peer& peer : changes.changed) {
    const auto old = by_peer_.find(peer.name);
    if (old != by_peer_.end() && old->second->report.wireguard != peer.wireguard) Retire(peer.name);
  }
  for (const config::Peer& peer : changes.changed) {
    if (!peer.wireguard || by_peer_.contains(peer.name)) continue;
    Tunnel& tunnel = interfaces_[peer.wireguard->interface][peer.wireguard->public_key];
    tunnel = {.report = {peer.name, *peer.wireguard}};
    by_peer_[peer.name] = &tunnel;
    follower_.Follow(peer.name);
  }
}

void Tunnels::Retire(const std::string& peer) {
  if (const auto entry = by_peer_.extract(peer)) entry.mapped()->retired = true;
  follower_.Drop(peer);
}

void Tunnels::ChooseKey(Tunnel& tunnel, bool recheck) {
  std::optional<SecretBytes> wanted;
  if (tunnel.retired) {
    tunnel.report.problem = "its key is no longer followed";
  } else {
    const follower::FollowedKey& state = follower_.Current(tunnel.report.peer);
    if (!recheck && state.key && state.key->id == tunnel.report.key_id) return;
    wanted = WantedKey(state, options_.paths, tunnel.report);
  }
  if (!wanted && tunnel.is_random) return;

  tunnel.applied = false;
  tunnel.is_random = !wanted;
  tunnel.key = wanted ? *std::move(wanted) : SecretBytes(kWireGuardKeyLength);
  if (tunnel.is_random) SystemRandom().Fill(tunnel.key.Expose()).value();
}

bool Tunnels::ApplyTo(const std::string& name, Interface& interface, bool recheck) {
  PresharedKeys wanted;
  for (auto& [public_key, tunnel] : interface) {
    ChooseKey(tunnel, recheck);
    if (recheck || !tunnel.applied) wanted[public_key] = tunnel.key.Clone();
  }
  const KeyOutcomes outcomes =
      wanted.empty() ? KeyOutcomes() : WgInterface(name, options_.wg_timeout).Apply(wanted);

  bool all_applied = true;
  for (const auto& [public_key, outcome] : outcomes) {
    Tunnel& tunnel = interface.at(public_key);
    Log(tunnel, outcome);
    // A retired tunnel that WireGuard does not have needs no closing.
    tunnel.applied = outcome || (tunnel.retired && outcome.error().reason() == Reason::kNotFound);
    all_applied &= tunnel.applied;
  }
  std::erase_if(interface,
                [](const auto& entry) { return entry.second.retired && entry.second.applied; });
  return all_applied;
}

void Tunnels::Log(Tunnel& tunnel, const Status& outcome) const {
  const TunnelReport& report = tunnel.report;
  const std::string& interface = report.wireguard.interface;
  std::string news = fmt::format("key {} is in place on {}{}", report.key_id, interface,
                                 report.mixed ? ", mixed with its static key" : "");
  if (!outcome) {
    news = "cannot set its key: " + outcome.error().message();
  } else if (tunnel.is_random) {
    news = fmt::format("a random key closes the tunnel on {}: {}", interface, report.problem);
  }
  if (news != tunnel.last_logged) options_.log("peer " + Quoted(report.peer) + ": " + news);
  tunnel.last_logged = std::move(news);
}

bool Tunnels::Apply(bool recheck) {
  bool all_applied = true;
  for (auto& [name, interface] : interfaces_) all_applied &= ApplyTo(name, interface, recheck);
  std::erase_if(interfaces_, [](const auto& entry) { return entry.second.empty(); });
  return all_applied;
}

std::vector<TunnelReport> Tunnels::Applied() const {
  std::vector<TunnelReport> reports;
  for (const auto& [peer, tunnel] : by_peer_) {
    TunnelReport& report = reports.emplace_back(tunnel->report);
    if (!tunnel->applied) report.problem = "its key is not set";
  }
  return reports;
}

std::vector<TunnelReport> Tunnels::Inspect() {
  std::vector<TunnelReport> reports;
  for (const auto& [name, interface] : interfaces_) {
    const size_t first = reports.size();
    PresharedKeys wanted;
    for (const auto& [public_key, tunnel] : interface) {
      if (tunnel.retired) continue;
      TunnelReport& report = reports.emplace_back(tunnel.report);
      auto key = WantedKey(follower_.Current(report.peer), options_.paths, report);
      if (key) wanted[public_key] = *std::move(key);
    }
    if (wanted.empty()) continue;
    const KeyOutcomes outcomes = WgInterface(name, options_.wg_timeout).Compare(wanted);
    for (TunnelReport& report : std::span(reports).subspan(first)) {
      if (!report.problem.empty()) continue;
      const Status& outcome = outcomes.at(report.wireguard.public_key);
      if (!outcome) report.problem = outcome.error().message();
    }
  }
  return reports;
}

std::vector<std::string> Tunnels::peers() const {
  std::vector<std::string> names;
  names.reserve(by_peer_.size());
  for (const auto& [peer, tunnel] : by_peer_) names.push_back(peer);
  return names;
}

bool Tunnels::all_heard() {
  return std::ranges::all_of(
      by_peer_, [this](const auto& entry) { return follower_.Current(entry.first).heard; });
}

}  // namespace pqkx::wireguard
