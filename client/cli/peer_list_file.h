// A list of peers to import: CSV with a header, or JSON as `pqkx peer list --json` prints it.
#pragma once

#include <set>

#include "pqkx/config/peers.h"

namespace pqkx::cli {

inline constexpr size_t kLargestPeerList = size_t{16} << 20;

struct PeerList {
  std::vector<config::Peer> peers;
  std::set<std::string> ignored_columns;
};

// Stops at the first fault. An error's message is to follow the name of the file.
Result<PeerList> ParsePeerList(std::string_view text);

}  // namespace pqkx::cli
