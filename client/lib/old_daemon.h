#pragma once

#include <string>

#include "pqkx/result.h"
#include "pqkx/secret.h"

namespace pqkx::client {

// A daemon of the first release gives no boot time, so each of its keys would pass for expired.
// Its replies have one key at most, which this wipes.
template <typename Response>
Status RefuseOldDaemon(Response& response) {
  if constexpr (requires { response.key().has_expires_at_boottime(); }) {
    if (response.has_key() && !response.key().has_expires_at_boottime()) {
      std::string& secret = *response.mutable_key()->mutable_secret();
      Wipe(secret.data(), secret.size());
      return Error(Reason::kFailedPrecondition,
                   "pqkxd is older than this client; upgrade it, and restart it");
    }
  }
  return {};
}

}  // namespace pqkx::client
