// A list of peers to import: CSV with a header, or JSON as `pqkx peer list --json` prints it.
#pragma once

#include <string>
#include <vector>

#include "pqkx/config/peers.h"

namespace pqkx::cli {

// The path "-" is standard input. Throws at the first fault, and notes what it leaves out.
std::vector<config::Peer> ReadPeerList(const std::string& path);

}  // namespace pqkx::cli
