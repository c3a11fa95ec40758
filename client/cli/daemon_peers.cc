#include "cli/daemon_peers.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/duration.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

constexpr const char* kOlderDaemon = "pqkxd is older than this program; upgrade it, and restart it";

bool IsOfFirstRelease(const client::DaemonStatus& daemon) { return daemon.state_dir.empty(); }

bool FirstReleaseCanRead(const config::Peer& peer) {
  return peer.endpoints.size() <= 1 && !peer.keepalive && !peer.expect_rotation && !peer.instant &&
         !peer.next_fingerprint && peer.scheme.find("oqs:") == std::string::npos;
}

// By key, as PeerSetting::text gives them. It must have every setting.
std::map<std::string_view, std::string> SettingsOf(const client::PeerStatus& peer) {
  const auto seconds = [](auto time) { return std::chrono::floor<std::chrono::seconds>(time); };
  return {
      {"fingerprint", peer.fingerprint},
      {"endpoint", peer.endpoint},
      {"scheme", peer.scheme},
      {"rotate", peer.rotate ? config::DurationText(seconds(*peer.rotate)) : ""},
      {"keepalive", peer.keepalive ? config::KeepaliveText(seconds(*peer.keepalive)) : ""},
      {"expect_rotation", peer.expect_rotation ? "true" : ""},
      {"wireguard", peer.wireguard},
      {"instant", peer.instant ? "true" : ""},
      {"claim_window", peer.claim_window ? config::DurationText(seconds(*peer.claim_window)) : ""},
      {"next_fingerprint", peer.next_fingerprint}};
}

// Empty if there is none.
std::string Difference(const config::Peer& file, const client::PeerStatus& running) {
  const auto shown = [](const std::string& text) { return text.empty() ? "none" : text; };
  const auto settings = SettingsOf(running);
  for (const config::PeerSetting& setting : config::PeerSettings()) {
    const std::string& held = settings.at(setting.key);
    if (held == setting.text(file)) continue;
    return fmt::format("the daemon has {} {}, but the file has {}", setting.key, shown(held),
                       shown(setting.text(file)));
  }
  return "";
}

// This program may not see the daemon's state folder, as from another container.
void RefuseIfStillJoined(const client::LocalClient& daemon, const std::string& removed) {
  if (removed.empty()) return;
  const client::DaemonStatus status = daemon.GetStatus().value();
  for (const client::PeerStatus& peer : status.peers) {
    if (peer.name != removed || peer.invitation.empty()) continue;
    throw std::runtime_error("the daemon still has that peer; run this where its folder " +
                             status.state_dir + " is");
  }
}

// It takes a change to the others only if it runs when that is made.
void RefuseIfReplicaIsDown(const config::Paths& paths) {
  if (!config::MayExist(paths.replica().dir)) return;
  throw std::runtime_error(
      "the change is saved here, but the other replicas have not been told, since no daemon "
      "answers at " +
      paths.socket.string() + "; do the same at a replica that runs");
}

}  // namespace

std::map<std::string, std::string> CompareWithDaemon(const config::PeersByName& files,
                                                     const client::DaemonStatus& daemon) {
  std::map<std::string, std::string> differences;
  for (const auto& [name, peer] : files) differences[name] = "the daemon does not have it";
  for (const client::PeerStatus& running : daemon.peers) {
    const auto found = files.find(running.name);
    if (found == files.end()) {
      differences[running.name] = "the daemon has it, but its file is missing or broken";
      continue;
    }
    config::Peer file = found->second;
    if (IsOfFirstRelease(daemon)) file.wireguard.reset();  // Its status leaves that out.
    differences[running.name] = Difference(file, running);
  }
  std::erase_if(differences, [](const auto& entry) { return entry.second.empty(); });
  return differences;
}

std::optional<client::DaemonStatus> AskUpToDateDaemon(const config::Paths& paths) {
  auto status = client::LocalClient(paths.socket).GetStatus();
  if (!status && status.error().reason() == Reason::kUnavailable) return std::nullopt;
  if (IsOfFirstRelease(*status)) throw std::runtime_error(kOlderDaemon);
  return *std::move(status);
}

void RefuseWhatDaemonCannotRead(const config::Paths& paths, std::span<const config::Peer> peers) {
  if (std::ranges::all_of(peers, FirstReleaseCanRead)) return;
  const auto status = client::LocalClient(paths.socket, std::chrono::seconds(5)).GetStatus();
  if (status && IsOfFirstRelease(*status)) throw std::runtime_error(kOlderDaemon);
}

void TellReplicas(const config::Paths& paths) {
  client::LocalClient daemon(paths.socket, std::chrono::seconds(30));
  const auto status = daemon.GetStatus();
  if (!status) return RefuseIfReplicaIsDown(paths);
  if (!status->etcd) return;
  const Status reloaded = daemon.Reload();
  if (reloaded) return;
  if (reloaded.error().reason() == Reason::kUnavailable) RefuseIfReplicaIsDown(paths);
  if (reloaded.error().reason() == Reason::kDeadlineExceeded) {
    throw std::runtime_error("the change is saved here, but " + reloaded.error().message());
  }
}

bool IsUnservedAtReplica(const config::Paths& paths, const std::string& name) {
  if (!config::MayExist(paths.replica().dir)) return false;
  const auto status = client::LocalClient(paths.socket, std::chrono::seconds(5)).GetStatus();
  return !status || std::ranges::count(status->peers, name, &client::PeerStatus::name) == 0;
}

void RefuseIfReplicasDiffer(const config::Paths& paths) {
  const client::DaemonStatus status = client::LocalClient(paths.socket).GetStatus().value();
  const std::string untold =
      "this replica was not serving that peer, so the others have not been told";
  if (status.etcd && !status.etcd->serving) {
    throw std::runtime_error(untold + "; do the same at one that can reach etcd");
  }
  for (const client::ReplicaStatus& replica : status.replicas) {
    if (replica.same_peers) continue;
    throw std::runtime_error(untold + ", and " + Quoted(replica.name) +
                             " has other peers; do the same there");
  }
}

void TellDaemon(const config::Paths& paths, const config::PeersByName& saved,
                const std::string& removed) {
  if (!saved.empty() && config::MayExist(paths.replica().dir)) {
    Note("this host has replicas; unless they share this folder, do the same at each");
  }
  client::LocalClient daemon(paths.socket, std::chrono::seconds(30));
  const Status reloaded = daemon.Reload();
  if (reloaded) return RefuseIfStillJoined(daemon, removed);
  const std::string& why = reloaded.error().message();
  if (reloaded.error().reason() == Reason::kUnavailable) {
    if (!removed.empty()) RefuseIfReplicaIsDown(paths);
    return Note("no daemon answers at " + paths.socket.string() +
                "; pqkxd reads the peers when it starts");
  }
  const std::string failure = "the change is saved, but the daemon has not taken it up: " + why;
  if (reloaded.error().reason() == Reason::kDeadlineExceeded) throw std::runtime_error(failure);
  const auto status = daemon.GetStatus();
  if (!status) throw std::runtime_error(failure);
  for (const auto& [name, difference] : CompareWithDaemon(saved, *status)) {
    if (!saved.contains(name) && name != removed) continue;
    throw std::runtime_error(IsOfFirstRelease(*status) ? failure + ". " + kOlderDaemon : failure);
  }
  Note("the change has taken effect, though the daemon reports: " + why);
}

}  // namespace pqkx::cli
