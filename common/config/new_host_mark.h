// An empty file that comes with a host's first identity. Earlier releases made none, and they keyed
// WireGuard tunnels without listing them. So it shows that no unlisted tunnel is pqkx's.
#pragma once

#include <filesystem>

namespace pqkx::config {

inline std::filesystem::path NewHostMark(const std::filesystem::path& dir) {
  return dir / ".no-unlisted-tunnels";
}

}  // namespace pqkx::config
