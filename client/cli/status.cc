#include <fmt/core.h>

#include "cli/command.h"
#include "output/json.h"
#include "output/table.h"
#include "pqkx/client/local_client.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using output::Json;

int64_t WholeSeconds(std::chrono::nanoseconds time) { return time / std::chrono::seconds(1); }

std::string AgeText(std::chrono::nanoseconds time) {
  const int64_t seconds = WholeSeconds(time);
  if (seconds < 600) return fmt::format("{}s", seconds);
  if (seconds < 86'400) return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d{:02}h", seconds / 86'400, seconds / 3600 % 24);
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

const std::string& Trouble(const client::PeerStatus& peer) {
  return peer.fault.empty() ? peer.last_error : peer.fault;
}

// What monitoring should raise an alarm for.
std::vector<std::string> Problems(const client::DaemonStatus& status) {
  std::vector<std::string> problems;
  if (!status.reload_error.empty()) {
    problems.push_back("a file is not in effect: " + status.reload_error);
  }
  problems.insert(problems.end(), status.problems.begin(), status.problems.end());
  for (const client::PeerStatus& peer : status.peers) {
    if (const std::string& trouble = Trouble(peer); !trouble.empty()) {
      problems.push_back("peer " + Quoted(peer.name) + ": " + trouble);
    } else if (peer.role != client::Role::kNone && !peer.key) {
      problems.push_back("peer " + Quoted(peer.name) + " has no rotating key in force");
    }
  }
  return problems;
}

Json InstantKeysJson(const client::InstantKeyStatus& keys) {
  return Json::Object(
      {{"ready", keys.expires_in.has_value()},
       {"expires_in_seconds", keys.expires_in ? Json(WholeSeconds(*keys.expires_in)) : Json()},
       {"made", keys.made},
       {"claimed", keys.claimed},
       {"held", keys.held},
       {"dropped", keys.dropped}});
}

Json PeerStatusJson(const client::PeerStatus& peer) {
  return Json::Object({
      {"name", peer.name},
      {"fingerprint", peer.fingerprint},
      {"endpoint", TextOrNull(peer.endpoint)},
      {"scheme", peer.scheme},
      {"role", Name(peer.role)},
      {"rotate_seconds", peer.rotate ? Json(WholeSeconds(*peer.rotate)) : Json()},
      {"key_id", peer.key ? Json(peer.key->id) : Json()},
      {"key_age_seconds", peer.key ? Json(WholeSeconds(peer.key->age)) : Json()},
      {"key_expires_in_seconds", peer.key ? Json(WholeSeconds(peer.key->expires_in)) : Json()},
      {"stored_keys", peer.stored_keys},
      {"last_error", TextOrNull(peer.last_error)},
      {"fault", TextOrNull(peer.fault)},
      {"last_seen_seconds", peer.last_seen ? Json(WholeSeconds(*peer.last_seen)) : Json()},
      {"failures", peer.failures},
      {"instant_keys", InstantKeysJson(peer.instant_keys)},
      {"next_fingerprint", TextOrNull(peer.next_fingerprint)},
      {"switched", peer.switched},
      {"invitation", TextOrNull(peer.invitation)},
  });
}

Json EtcdJson(const client::EtcdStatus& etcd) {
  return Json::Object({{"serving", etcd.serving},
                       {"endpoint", etcd.endpoint},
                       {"version", TextOrNull(etcd.version)},
                       {"revision", etcd.revision},
                       {"size_bytes", etcd.size_bytes}});
}

Json ReplicasJson(const client::DaemonStatus& status) {
  Json replicas = Json::Array();
  for (const client::ReplicaStatus& replica : status.replicas) {
    replicas.Push(Json::Object({{"name", replica.name},
                                {"fingerprint", replica.fingerprint},
                                {"self", replica.self},
                                {"ready", replica.ready},
                                {"starts_rotations", replica.starts_rotations},
                                {"same_peers", replica.same_peers}}));
  }
  return replicas;
}

void AddReplicaRows(const client::DaemonStatus& status, output::Table& table) {
  const client::EtcdStatus& etcd = *status.etcd;
  // Under its access control, etcd may refuse to tell its version and size.
  const std::string facts = etcd.version.empty() ? ""
                                                 : fmt::format(", version {}, {:.1f} MB",
                                                               etcd.version, etcd.size_bytes / 1e6);
  table.AddRow({"etcd", etcd.endpoint + (etcd.serving ? facts : ", not in step")});
  for (const client::ReplicaStatus& replica : status.replicas) {
    table.AddRow({"replica", replica.name + (replica.self ? ", this one" : "") +
                                 (replica.ready ? "" : ", not ready") +
                                 (replica.starts_rotations ? ", starts the rotations" : "")});
  }
}

Json StatusJson(const client::DaemonStatus& status) {
  Json schemes = Json::Array();
  for (const std::string& scheme : status.schemes) schemes.Push(scheme);
  Json proxies = Json::Array();
  for (const std::string& range : status.trusted_proxies) proxies.Push(range);
  Json problems = Json::Array();
  for (const std::string& problem : Problems(status)) problems.Push(problem);
  Json peers = Json::Array();
  for (const client::PeerStatus& peer : status.peers) peers.Push(PeerStatusJson(peer));
  Json suspended = Json::Array();
  for (const client::SuspendedPeer& peer : status.suspended) {
    suspended.Push(Json::Object({{"name", peer.name},
                                 {"fingerprint", peer.fingerprint},
                                 {"reason", peer.reason},
                                 {"stored_keys", peer.stored_keys}}));
  }
  return Json::Object({{"healthy", Problems(status).empty()},
                       {"version", status.version},
                       {"fingerprint", status.fingerprint},
                       {"listen", status.listen},
                       {"trusted_proxies", proxies},
                       {"dir", status.dir},
                       {"backend", status.backend},
                       {"uptime_seconds", WholeSeconds(status.uptime)},
                       {"reload_error", TextOrNull(status.reload_error)},
                       {"problems", problems},
                       {"etcd", status.etcd ? EtcdJson(*status.etcd) : Json()},
                       {"replicas", ReplicasJson(status)},
                       {"schemes", schemes},
                       {"peers", peers},
                       {"suspended", suspended}});
}

void PrintStatus(const client::DaemonStatus& status) {
  output::Table daemon({{}, {}});
  daemon.AddRow({"pqkxd", fmt::format("{} ({}), up {}", status.version, status.backend,
                                      AgeText(status.uptime))});
  daemon.AddRow({"fingerprint", status.fingerprint});
  daemon.AddRow({"listening", status.listen.empty() ? "off" : status.listen});
  for (const std::string& range : status.trusted_proxies) daemon.AddRow({"trusted proxy", range});
  daemon.AddRow({"folder", status.dir});
  if (status.etcd) AddReplicaRows(status, daemon);
  if (!status.reload_error.empty()) daemon.AddRow({"not reloaded", status.reload_error});
  for (const std::string& problem : status.problems) daemon.AddRow({"problem", problem});

  constexpr auto kRight = output::Align::kRight;
  output::Table peers({{"PEER"},
                       {"SCHEME"},
                       {"ROLE"},
                       {"KEY ID"},
                       {"AGE", kRight},
                       {"UNCLAIMED", kRight},
                       {"INSTANT"},
                       {"LAST ERROR"}});
  for (const client::PeerStatus& peer : status.peers) {
    peers.AddRow({peer.name, peer.scheme, std::string(Name(peer.role)),
                  peer.key ? peer.key->id : "-", peer.key ? AgeText(peer.key->age) : "-",
                  std::to_string(peer.stored_keys), peer.instant_keys.expires_in ? "ready" : "-",
                  Trouble(peer).empty() ? "-" : Trouble(peer)});
  }
  for (const client::SuspendedPeer& peer : status.suspended) {
    peers.AddRow({peer.name, "-", "suspended", "-", "-", std::to_string(peer.stored_keys), "-",
                  peer.reason});
  }
  const bool none = status.peers.empty() && status.suspended.empty();
  fmt::print("{}\n{}", daemon.Text(),
             none ? "No peers yet: see `pqkx peer add --help`.\n" : peers.Text());
}

int RunStatus(const Arguments& args) {
  const client::LocalClient daemon(args.paths().socket, args.PositiveDuration("--timeout"));
  const client::DaemonStatus status = daemon.GetStatus().value();
  args.json() ? PrintJson(StatusJson(status)) : PrintStatus(status);
  if (!args.Has("--check")) return kSuccess;

  FlushOutput();
  const std::vector<std::string> problems = Problems(status);
  for (const std::string& problem : problems) Note(problem);
  return problems.empty() ? kSuccess : kFailure;
}

}  // namespace

Command StatusCommand() {
  return {
      "status",
      "Show the local daemon and the state of each peer",
      {{"--check", "", "Exit with 1 if a handshake or reload failed, or a key is missing or wrong"},
       {"--timeout", "TIME", "Longest wait for the daemon", "5s"}},
      {"pqkx status", "pqkx status --check --json"},
      RunStatus};
}

}  // namespace pqkx::cli
