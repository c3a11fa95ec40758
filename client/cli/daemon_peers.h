// Whether a running daemon has the peers that the files describe.
#pragma once

#include "pqkx/client/daemon_status.h"
#include "pqkx/config/peer_store.h"

namespace pqkx::cli {

// By the name of each peer on which they differ: how, as a sentence about the daemon.
std::map<std::string, std::string> CompareWithDaemon(const config::PeersByName& files,
                                                     const client::DaemonStatus& daemon);

// None if no daemon runs. Throws for one that knows nothing of invitations or a next identity.
std::optional<client::DaemonStatus> AskUpToDateDaemon(const config::Paths& paths);

// At a replica, returns once every replica knows of a change to the invitations, or throws.
void TellReplicas(const config::Paths& paths);

// Has the daemon reload, so that a change holds when the command returns. Throws unless it now has
// the `saved` peers and lacks the `removed` one, whatever it thinks of other files.
void TellDaemon(const config::Paths& paths, const config::PeersByName& saved,
                const std::string& removed = "");

}  // namespace pqkx::cli
