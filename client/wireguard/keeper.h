// `pqkx wireguard`. It wakes for a key, an edit or the read-back, and retries after a failure.
#pragma once

#include "wireguard/tunnels.h"

namespace pqkx::wireguard {

struct KeeperOptions {
  std::chrono::microseconds interval;  // Between read-backs of every key.
  std::filesystem::path metrics_file;  // Empty for none.
};

// Runs `reactor` until it is stopped, and then closes the tunnels, since nobody would be left to
// withdraw their keys when they expire. False if it could not close them all.
bool KeepKeysInPlace(net::Reactor& reactor, const Options& options, const KeeperOptions& keeping);

}  // namespace pqkx::wireguard
