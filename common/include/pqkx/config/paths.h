// Where a host keeps its files and its local socket.
#pragma once

#include <filesystem>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::config {

// The key store's file in the spool, and the state folder's note that it has held keys.
inline constexpr std::string_view kStoreName = "keys.db";
inline constexpr std::string_view kStoreWitnessName = "key-store";

// Ends the name of a file that says: wipe this peer's keys. It is in the spool or, if that could
// not be reached, in the state folder.
inline constexpr std::string_view kRemovalMark = ".removed";

struct Paths {
  std::filesystem::path dir;
  std::filesystem::path socket;

  std::filesystem::path identity() const { return dir / "identity.pem"; }
  std::filesystem::path settings() const { return dir / "pqkxd.toml"; }
  std::filesystem::path peers() const { return dir / "peers"; }
  std::filesystem::path next_identity() const { return dir / "identity.next.pem"; }
  std::filesystem::path invitations() const { return dir / "invitations"; }

  // Holds a folder for each application's socket: /run/pqkx-apps for /etc/pqkx, else DIR/sockets.
  std::filesystem::path app_sockets() const;

  // What the daemon learns, and may write: /var/lib/pqkx for /etc/pqkx, else DIR/state.
  std::filesystem::path state() const;
  std::filesystem::path joined_peers() const { return state() / "peers"; }
  std::filesystem::path invitation_uses() const { return state() / "uses"; }
  std::filesystem::path remembered_peers() const { return state() / "remembered"; }

  // The key store, which no backup should have: /var/spool/pqkx for /etc/pqkx, else DIR/spool.
  std::filesystem::path spool() const;

  // These exist only for a replica.
  std::filesystem::path replica() const { return state() / "replica"; }
  std::filesystem::path snapshot() const { return replica() / "snapshot"; }

  std::filesystem::path etcd_credentials() const { return dir / "etcd"; }
};

enum class Role {
  kDaemon,  // Keeps its own files: /etc/pqkx for root, else $XDG_CONFIG_HOME/pqkx.
  kClient,  // The same, but a user who has no such folder gets /etc/pqkx if that exists.
};

// Refuses a ~ that no shell has expanded, as after --dir= or in a unit file. Under sudo or systemd
// it is not plain whose home is meant.
Status CheckTypedPath(std::string_view path);

// An empty `dir` or `socket` comes from PQKX_DIR or PQKX_SOCKET, or else is the default. The
// default socket follows the folder, so that `--dir` alone names a daemon: /run/pqkx/api.sock for
// /etc/pqkx, $XDG_RUNTIME_DIR/pqkx/api.sock for the user's folder, else DIR/api.sock.
// Both paths are absolute.
Result<Paths> FindPaths(Role role, std::string_view dir = {}, std::string_view socket = {});

}  // namespace pqkx::config
