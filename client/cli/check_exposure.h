// The ways in which keys could reach the disk, for `pqkx check`.
#pragma once

#include <sys/socket.h>

#include "cli/findings.h"

namespace pqkx::cli {

// Warnings only: of swap, and of wg-quick's SaveConfig.
Findings CheckExposure(const config::Paths& paths, const std::vector<config::Peer>& peers);

// The process that listens on the daemon's socket, if any. Its pid is 0 from another container.
std::optional<ucred> DaemonProcess(const config::Paths& paths);

}  // namespace pqkx::cli
