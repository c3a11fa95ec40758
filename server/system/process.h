// What the daemon asks of the operating system for the process as a whole.
#pragma once

#include <cstddef>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::server {

// Keeps secrets off the disk, sets the umask and raises the descriptor limit as far as it goes.
// Call it before any thread starts.
void PrepareProcess();

// Fails if OpenSSL, as it is configured, lacks the cipher that every handshake needs.
Status CheckOpenSsl();

size_t DescriptorLimit();

// The cores that this process may run on.
size_t UsableCores();

// Sends `state`, such as "READY=1", to the service manager if NOTIFY_SOCKET names one.
void NotifyServiceManager(std::string_view state);

}  // namespace pqkx::server
