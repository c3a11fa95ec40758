// An identity that set-up made by itself is provisional. The disk may have been copied since, and
// nothing on it would show that, so a host that joins with no peer yet takes a new identity.
//
//   DIR/provisional-FINGERPRINT    An empty file that marks the identity.
//   DIR/identity.joining-HASH.pem  The new one, from when a hub may have admitted it until it has.
#pragma once

#include "pqkx/config/paths.h"
#include "pqkx/identity.h"

namespace pqkx::config {

// Leaves an existing identity as it is, provisional or not.
Result<Identity> LoadOrCreateProvisionalIdentity(const Paths& paths);

// Whether the host's identity was made so, and has not been put to use: it has no peer, invitation
// or replica, and has not been moved behind a link or a read-only mount.
bool IsProvisional(const Paths& paths, const Fingerprint& own);

// It depends on the name, so a copy under another name never finishes the original's join.
std::filesystem::path JoiningIdentityPath(const Paths& paths, std::string_view host_name);

// Puts the identity at `joining` in the provisional one's place. It leaves a copy of that, without
// which a running daemon would not follow.
Status ReplaceProvisionalIdentity(const Paths& paths, const Identity& provisional,
                                  const std::filesystem::path& joining);

// Deletes that copy, the mark, and the identities of joins that were never finished.
Status ForgetProvisionalIdentity(const Paths& paths, const Fingerprint& provisional);

}  // namespace pqkx::config
