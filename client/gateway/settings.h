// The gateway's file. docs/gateway.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pqkx/client/address.h"
#include "pqkx/keys.h"

namespace pqkx::gateway {

// A device that may call.
struct LocalDevice {
  bool MayReach(const std::string& remote) const {
    return remotes.empty() || remotes.contains(remote);
  }

  std::filesystem::path psk_file;  // With one, no certificate stands for this device.
  std::set<std::string> remotes;   // Empty: all.
  std::string skip_id;             // Its localSystemID.
};

// A device at the other end.
struct RemoteDevice {
  std::string peer;
  std::string skip_id;  // Its remoteSystemID, which may be a glob.
  std::string kme_id;   // ETSI's name for the gateway that serves it.
};

struct Settings {
  client::Address listen;
  std::filesystem::path certificate;  // These three are all set, or all empty.
  std::filesystem::path private_key;
  std::filesystem::path client_ca;
  std::string kme_id;
  std::optional<std::chrono::seconds> key_lifetime;  // Each interface has its own default.
  std::map<std::string, LocalDevice> locals;
  std::map<std::string, RemoteDevice> remotes;
};

// Errors name `path` and the line. The paths in the file are relative to its folder.
Result<Settings> ParseSettings(std::string_view toml, const std::filesystem::path& path);

// Where the settings fall short of SKIP's section 4.1. None is an error, since ETSI works anyway.
std::vector<std::string> SkipFaults(const Settings& settings);

}  // namespace pqkx::gateway
