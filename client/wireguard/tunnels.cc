#include "wireguard/tunnels.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "common/config/peer_file.h"
#include "pqkx/config/files.h"
#include "pqkx/random.h"
#include "pqkx/text.h"
#include "wireguard/static_key.h"

namespace pqkx::wireguard {
namespace {

constexpr const char* kWireGuardLabel = "wireguard";

// One stream for them all, since a stream for each of 10,000 peers takes seconds to start.
constexpr const char* kEveryPeer = "*";

// A random key ends with this, so that it is never taken for the operator's. 192 bits are random.
constexpr std::string_view kRandomKeyTag = "pqkx off";

SecretBytes RandomKey() {
  SecretBytes key(kWireGuardKeyLength);
  SystemRandom().Fill(key.Expose()).value();
  std::ranges::copy(kRandomKeyTag, key.Expose().last(kRandomKeyTag.size()).begin());
  return key;
}

bool ProtectsNothing(const SecretBytes& key) {
  return ConstantTimeEqual(key.Expose(), std::array<uint8_t, kWireGuardKeyLength>{}) ||
         ConstantTimeEqual(key.Expose().last(kRandomKeyTag.size()), AsBytes(kRandomKeyTag));
}

// ParseWireGuardPeer has checked the text: 44 digits, of which the padding gives one byte more.
std::string PublicKeyBytes(std::string_view base64) {
  std::array<uint8_t, kWireGuardKeyLength + 1> bytes{};
  EVP_DecodeBlock(bytes.data(), AsBytes(base64).data(), static_cast<int>(base64.size()));
  return std::string(AsText(bytes).substr(0, kWireGuardKeyLength));
}

std::string WhyNoKey(const follower::FollowedKey& state) {
  if (state.error) return state.error->message();
  return state.heard ? "no rotating key is in force; see `pqkx status`"
                     : "the daemon has not answered yet";
}

}  // namespace

Error NoTunnels(const config::Paths& paths) {
  return {Reason::kNotFound, "no peer in ", paths.peers().string(),
          " has a tunnel yet; see `peer add --wireguard`"};
}

Tunnels::Tunnels(net::Reactor& reactor, Options options, async::Job changed)
    : options_(std::move(options)),
      follower_(reactor, {options_.paths.socket, kWireGuardLabel, kWireGuardKeyLength},
                std::move(changed)) {
  for (const NamedTunnel& named : LoadTunnelList(options_.paths)) Find(named).taken_over = true;
}

Tunnels::Tunnel& Tunnels::Find(const NamedTunnel& named) {
  const auto& [interface, public_key] = named.wireguard;
  const auto [entry, is_new] = interfaces_[interface].try_emplace(public_key);
  if (is_new) {
    entry->second.public_key = PublicKeyBytes(public_key);
    entry->second.report = {named.peer, named.wireguard};
  }
  return entry->second;
}

void Tunnels::Configure(const config::PeerFolder::Changes& changes) {
  for (const std::string& name : changes.removed) {
    peers_in_force_.erase(name);
    Retire(name);
  }
  // All of these first, since two peers may have swapped their tunnels.
  for (const config::Peer& peer : changes.changed) {
    peers_in_force_.insert(peer.name);
    const auto old = by_peer_.find(peer.name);
    if (old != by_peer_.end() && old->second->report.wireguard != peer.wireguard) Retire(peer.name);
  }
  for (const config::Peer& peer : changes.changed) {
    if (!peer.wireguard) continue;
    Tunnel& tunnel = Find({peer.name, *peer.wireguard});
    if (std::exchange(tunnel.retired, false)) {
      list_is_saved_ &= tunnel.report.peer == peer.name;
      tunnel.report = {peer.name, *peer.wireguard};
      tunnel.hosts.clear();
      tunnel.applied = false;
    }
    tunnel.hosts.insert(peer.fingerprint.ToHex());
    tunnel.next_host = peer.next_fingerprint.value_or(peer.fingerprint).ToHex();
    by_peer_[peer.name] = &tunnel;
    follower_.Follow(kEveryPeer);
  }
}

void Tunnels::Retire(const std::string& peer) {
  const auto entry = by_peer_.extract(peer);
  if (!entry) return;
  entry.mapped()->retired = true;
  entry.mapped()->applied = false;
}

// Whether the operator has taken a retired tunnel away, as opposed to spoiling its file.
bool Tunnels::IsGivenUp(const Tunnel& tunnel) const {
  const std::string& peer = tunnel.report.peer;
  std::error_code unknown;
  return peers_in_force_.contains(peer) ||
         (std::filesystem::is_directory(options_.paths.peers(), unknown) &&
          !config::MayExist(config::PeerPath(options_.paths, peer)));
}

const follower::FollowedKey& Tunnels::Keys() {
  static const follower::FollowedKey none;
  return by_peer_.empty() ? none : follower_.Current(kEveryPeer);
}

// The key that the tunnel should have. Notes in `report` what that is, or why there is none.
std::optional<SecretBytes> Tunnels::WantedKey(const Tunnel& tunnel,
                                              const follower::FollowedKey& keys,
                                              TunnelReport& report) const {
  const auto none = [&report](std::string problem) {
    report.problem = std::move(problem);
    return std::nullopt;
  };
  report = {report.peer, report.wireguard};
  if (tunnel.retired) return none("its key is no longer followed");
  const auto found = keys.keys.find(report.peer);
  if (found == keys.keys.end() || !keys.heard) return none(WhyNoKey(keys));
  const follower::RotatingKey& key = found->second;
  if (key.fingerprint.empty()) return none("the daemon is older than this program; restart it");
  if (!tunnel.hosts.contains(key.fingerprint) && key.fingerprint != tunnel.next_host) {
    return none("the daemon knows another host by this name");
  }
  report.key_id = key.id;
  const auto static_key = LoadStaticKey(options_.paths, report.peer);
  if (!static_key) return none(static_key.error().message());
  report.mixed = static_key->has_value();
  return report.mixed ? Mix(**static_key, key.secret) : key.secret.Clone();
}

void Tunnels::ChooseKey(Tunnel& tunnel, const follower::FollowedKey& keys, bool recheck) const {
  if (!recheck && tunnel.applied && !tunnel.retired) {
    const auto found = keys.keys.find(tunnel.report.peer);
    if (found != keys.keys.end() && found->second.id == tunnel.report.key_id) return;
  }
  std::optional<SecretBytes> wanted = WantedKey(tunnel, keys, tunnel.report);
  if (!wanted && tunnel.is_random) return;
  tunnel.applied = false;
  tunnel.is_random = !wanted;
  tunnel.key = wanted ? *std::move(wanted) : RandomKey();
}

bool Tunnels::MayReplace(const Tunnel& tunnel, const SecretBytes& held) const {
  std::error_code unknown;
  return tunnel.taken_over || ProtectsNothing(held) ||
         std::filesystem::exists(StaticKeyPath(options_.paths, tunnel.report.peer), unknown);
}

// kNotFound: no such peer or interface. kAlreadyExists: the operator's key. kAborted: another key.
Status Tunnels::Compare(const Tunnel& tunnel, const SecretBytes& key,
                        const Result<PresharedKeys>& held) const {
  if (!held) return held.error();
  const auto& [name, public_key] = tunnel.report.wireguard;
  const auto found = held->find(tunnel.public_key);
  if (found == held->end()) {
    return Error(Reason::kNotFound, name, " has no WireGuard peer ", public_key,
                 "; compare with `wg show ", name, " peers`");
  }
  if (ConstantTimeEqual(found->second.Expose(), key.Expose())) return {};
  if (MayReplace(tunnel, found->second)) {
    return Error(Reason::kAborted, name, " has another pre-shared key, or none");
  }
  return Error(Reason::kAlreadyExists, name, " has a pre-shared key of its own for this peer, ",
               "which is left in place; to keep its protection, save it on both hosts, here as ",
               StaticKeyPath(options_.paths, tunnel.report.peer).string(),
               ", or to give it up, put the word `replace` in that file");
}

// Writes the keys that differ and reads them back, since a peer may have gone meanwhile.
bool Tunnels::Write(const Device& device, std::span<Tunnel* const> tunnels) {
  Result<PresharedKeys> held = ReadKeys(device);
  PresharedKeys changes;
  for (Tunnel* tunnel : tunnels) {
    const Status same = Compare(*tunnel, tunnel->key, held);
    if (!held || (!same && same.error().reason() != Reason::kAborted)) continue;
    list_is_saved_ &= std::exchange(tunnel->taken_over, true);
    if (!same) changes[tunnel->public_key] = tunnel->key.Clone();
  }
  if (!changes.empty()) {
    SaveList();  // First, or a crash could leave a key that nobody would withdraw.
    const Status written = WriteKeys(device, changes);
    held = written ? ReadKeys(device) : written.error();
  }

  bool all_applied = true;
  for (Tunnel* tunnel : tunnels) {
    const Status outcome = Compare(*tunnel, tunnel->key, held);
    const bool needs_no_closing = !outcome && tunnel->retired &&
                                  (outcome.error().reason() == Reason::kNotFound ||
                                   outcome.error().reason() == Reason::kAlreadyExists);
    if (!needs_no_closing) Log(*tunnel, outcome);
    tunnel->applied = outcome || needs_no_closing;
    all_applied &= tunnel->applied;
  }
  return all_applied;
}

// A full disk must not stop the keys, so a failure is only logged. Each Apply tries again.
void Tunnels::SaveList() {
  if (list_is_saved_) return;
  std::vector<NamedTunnel> list;
  for (const auto& [name, interface] : interfaces_) {
    for (const auto& [public_key, tunnel] : interface) {
      if (tunnel.taken_over) list.push_back({tunnel.report.peer, tunnel.report.wireguard});
    }
  }
  const Status saved = SaveTunnelList(options_.paths, list);
  list_is_saved_ = static_cast<bool>(saved);
  if (!std::exchange(saving_failed_, !saved) && !saved) options_.log(saved.error().message());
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
  for (auto& [name, interface] : interfaces_) {
    const follower::FollowedKey& keys = Keys();
    std::vector<Tunnel*> due;
    for (auto& [public_key, tunnel] : interface) {
      ChooseKey(tunnel, keys, recheck);
      if (recheck || !tunnel.applied) due.push_back(&tunnel);
    }
    if (!due.empty()) all_applied &= Write({name, options_.timeout}, due);
    const size_t forgotten = std::erase_if(interface, [this](const auto& entry) {
      return entry.second.retired && entry.second.applied && IsGivenUp(entry.second);
    });
    list_is_saved_ &= forgotten == 0;
  }
  std::erase_if(interfaces_, [](const auto& entry) { return entry.second.empty(); });
  SaveList();
  return all_applied;
}

// The peers still have their files, so their tunnels stay on the list.
bool Tunnels::Close() {
  Configure({.removed = peers()});
  return Apply(true);
}

std::vector<TunnelReport> Tunnels::Applied() const {
  std::vector<TunnelReport> reports;
  for (const auto& [name, interface] : interfaces_) {
    for (const auto& [public_key, tunnel] : interface) {
      if (tunnel.retired && by_peer_.contains(tunnel.report.peer)) continue;
      TunnelReport& report = reports.emplace_back(tunnel.report);
      if (!tunnel.applied) report.problem = "its key is not set";
    }
  }
  return reports;
}

std::vector<TunnelReport> Tunnels::Inspect() {
  std::vector<TunnelReport> reports;
  const follower::FollowedKey& keys = Keys();
  for (const auto& [name, interface] : interfaces_) {
    const Result<PresharedKeys> held = ReadKeys({name, options_.timeout});
    for (const auto& [public_key, tunnel] : interface) {
      if (tunnel.retired) continue;
      TunnelReport& report = reports.emplace_back(tunnel.report);
      const std::optional<SecretBytes> key = WantedKey(tunnel, keys, report);
      const Status outcome = key ? Compare(tunnel, *key, held) : Status();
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

}  // namespace pqkx::wireguard
