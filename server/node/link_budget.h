// How much a pair spends on its link between rotations. A pair that rotates every two minutes wants
// to agree again within ten seconds of a fault; one that rotates less often is paying for bytes.
#pragma once

#include "common/async/clock.h"
#include "pqkx/client/handshake_report.h"
#include "pqkx/config/peers.h"
#include "pqkx/rotation.h"

namespace pqkx::server {

// How often a rotating `peer` is pinged. Zero if it is not.
std::chrono::seconds KeepaliveOf(const config::Peer& peer);

// The back-off after a rotation that failed as in `report`, when all have for `failing_for`.
Rotation::Timing BackoffAfter(std::chrono::seconds interval, const client::HandshakeReport& report,
                              async::Duration failing_for);

}  // namespace pqkx::server
