// Which TLS the gateway speaks, and which device a handshake has proven.
#pragma once

#include "gateway/configuration.h"

namespace pqkx::gateway {

struct Device {
  std::string name;
  bool has_certificate = false;
};

// Allows nothing that the system's OpenSSL configuration forbids. It has no certificates yet, and
// looks pre-shared keys up in `owner`, which must outlive its handshakes.
Result<std::shared_ptr<SSL_CTX>> NewTls(Configuration& owner);

// Call it after a handshake that succeeded.
Result<Device> Identify(const SSL& connection, const Settings& settings);

}  // namespace pqkx::gateway
