#pragma once

#include <string>

namespace pqkx::server {

// The unit by which connections, calls and work are shared out: an IPv4 address, or an IPv6 /64,
// since one host can take any address in its /64.
using Source = std::string;

}  // namespace pqkx::server
