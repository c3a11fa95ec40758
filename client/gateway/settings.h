// The gateway's file. docs/gateway.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <string>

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
};

// A device at the other end.
struct RemoteDevice {
  std::string peer;
  std::string system_id;  // Of the gateway that serves it.
};

struct Settings {
  client::Address listen;
  std::filesystem::path certificate;  // These three are all set, or all empty.
  std::filesystem::path private_key;
  std::filesystem::path client_ca;
  std::string system_id;
  std::chrono::seconds key_lifetime = kDefaultKeyLifetime;
  std::map<std::string, LocalDevice> locals;
  std::map<std::string, RemoteDevice> remotes;
};

// Errors name `path` and the line. The paths in the file are relative to its folder.
Result<Settings> ParseSettings(std::string_view toml, const std::filesystem::path& path);

}  // namespace pqkx::gateway
