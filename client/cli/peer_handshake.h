// With whom a command shakes hands, and how.
#pragma once

#include "cli/command.h"
#include "pqkx/client/connection.h"
#include "pqkx/config/peers.h"

namespace pqkx::cli {

struct HandshakeTarget {
  std::vector<client::Address> addresses;
  client::HandshakeOptions options;
};

// An IK handshake in the peer's scheme, which stores no key.
client::HandshakeOptions OptionsForPeer(const config::Peer& peer, const Identity& own);

// From the options HOST, --peer and --fingerprint, which the command must have.
HandshakeTarget ChooseTarget(const Arguments& args);

// Those that this program knows too; at least one.
std::vector<const Kem*> SchemesAllowedBy(client::Connection& connection, client::Duration timeout);

}  // namespace pqkx::cli
