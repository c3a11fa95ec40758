#pragma once

#include <filesystem>

#include "pqkx/result.h"

namespace pqkx::config {

// Passes a file that at most one account besides root can read: its owner or, if root owns it as
// it does a mounted secret, the one that its group or its access list lets in. It need not be told
// who the daemon is, so it gives root the same answer. Call it on a file that this process has
// read.
Status CheckPrivate(const std::filesystem::path& path);

// The same for the daemon, which knows who that one account must be.
Status CheckPrivateToThisUser(const std::filesystem::path& path);

}  // namespace pqkx::config
