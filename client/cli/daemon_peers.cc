#include "cli/daemon_peers.h"

#include <fmt/core.h>

#include "cli/command.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/duration.h"

namespace pqkx::cli {
namespace {

// By key, as PeerSetting::text gives them. It must have every setting.
std::map<std::string_view, std::string> SettingsOf(const client::PeerStatus& peer) {
  const auto seconds = [](auto time) { return std::chrono::floor<std::chrono::seconds>(time); };
  return {{"fingerprint", peer.fingerprint},
          {"endpoint", peer.endpoint},
          {"scheme", peer.scheme},
          {"rotate", peer.rotate ? config::DurationText(seconds(*peer.rotate)) : ""},
          {"keepalive", peer.keepalive ? config::KeepaliveText(seconds(*peer.keepalive)) : ""},
          {"expect_rotation", peer.expect_rotation ? "true" : ""},
          {"wireguard", peer.wireguard}};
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

}  // namespace

std::map<std::string, std::string> CompareWithDaemon(const config::PeersByName& files,
                                                     const client::DaemonStatus& daemon) {
  std::map<std::string, std::string> differences;
  for (const auto& [name, peer] : files) differences[name] = "the daemon does not have it";
  for (const client::PeerStatus& running : daemon.peers) {
    const auto file = files.find(running.name);
    differences[running.name] = file == files.end()
                                    ? "the daemon has it, but its file is missing or broken"
                                    : Difference(file->second, running);
  }
  std::erase_if(differences, [](const auto& entry) { return entry.second.empty(); });
  return differences;
}

void TellDaemon(const config::Paths& paths, const config::PeersByName& saved,
                const std::string& removed) {
  client::LocalClient daemon(paths.socket, std::chrono::seconds(30));
  const Status reloaded = daemon.Reload();
  if (reloaded) return;
  const std::string& why = reloaded.error().message();
  if (reloaded.error().reason() == Reason::kUnavailable) {
    return Note("no daemon answers at " + paths.socket.string() +
                "; pqkxd reads the peers when it starts");
  }
  const std::string failure = "the change is saved, but the daemon has not taken it up: " + why;
  if (reloaded.error().reason() == Reason::kDeadlineExceeded) throw std::runtime_error(failure);
  const auto status = daemon.GetStatus();
  if (!status) throw std::runtime_error(failure);
  for (const auto& [name, difference] : CompareWithDaemon(saved, *status)) {
    if (saved.contains(name) || name == removed) throw std::runtime_error(failure);
  }
  Note("the change has taken effect, though the daemon reports: " + why);
}

}  // namespace pqkx::cli
