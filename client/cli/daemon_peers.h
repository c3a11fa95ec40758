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

// Call it before saving. An older daemon that cannot read one file takes up no later change, not
// even a removal, and does not start again.
void RefuseWhatDaemonCannotRead(const config::Paths& paths, std::span<const config::Peer> peers);

// At a replica, returns once every replica knows of a change to the invitations, or throws.
void TellReplicas(const config::Paths& paths);

// A replica tells the others only of the removal of a peer that it serves. For any other, the
// removal holds everywhere only if they then have the same peers.
bool IsUnservedAtReplica(const config::Paths& paths, const std::string& name);
void RefuseIfReplicasDiffer(const config::Paths& paths);

// Has the daemon reload, so that a change holds when the command returns. Throws unless it now has
// the `saved` peers and lacks the `removed` one, whatever it thinks of other files.
void TellDaemon(const config::Paths& paths, const config::PeersByName& saved,
                const std::string& removed = "");

}  // namespace pqkx::cli
