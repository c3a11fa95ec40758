// What `pqkx check` looks at, and what it finds.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "pqkx/config/peers.h"

namespace pqkx::cli {

enum class Verdict { kOk, kWarning, kFailed };

struct Finding {
  Verdict verdict;
  std::string subject;
  std::string detail;
};

using Findings = std::vector<Finding>;

// Shakes hands with each peer that has an endpoint, and looks at the route to it.
Findings CheckPeers(const config::Paths& paths, const std::vector<config::Peer>& peers,
                    const Identity& own, std::chrono::microseconds timeout);

}  // namespace pqkx::cli
