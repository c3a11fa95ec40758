// The names of a host's records, below its own prefix in etcd.
#pragma once

#include <string>
#include <string_view>

namespace pqkx::server::replica {

struct Folder {
  std::string operator/(std::string_view rest) const { return std::string(prefix).append(rest); }
  std::string Of(std::string_view owner, std::string_view item = "") const {
    return (*this / owner).append("/").append(item);
  }

  bool Has(std::string_view name) const { return name.starts_with(prefix); }

  // The two parts of a name that it has. The second may be empty.
  std::string Owner(std::string_view name) const {
    name.remove_prefix(prefix.size());
    return std::string(name.substr(0, name.find('/')));
  }
  std::string Item(std::string_view name) const {
    const size_t slash = name.find('/', prefix.size());
    return std::string(slash == std::string_view::npos ? "" : name.substr(slash + 1));
  }

  std::string_view prefix;
};

// Every replica watches these, and keeps a copy.
inline constexpr Folder kWatched{"live/"};
inline constexpr Folder kMembers{"live/members/"};  // LEASE
inline constexpr Folder kReady{"live/ready/"};      // LEASE. The oldest starts the rotations.
inline constexpr Folder kGrants{"live/grants/"};    // LEASE/LEASE: to whom, and from whom.
inline constexpr Folder kSyncs{"live/syncs/"};      // LEASE

inline constexpr Folder kSealed{"live/sealed/"};
inline constexpr Folder kKeys{"live/sealed/keys/"};            // PEER/KEY_ID
inline constexpr Folder kTrees{"live/sealed/trees/"};          // PEER/ROTATION_ID
inline constexpr Folder kRotations{"live/sealed/rotations/"};  // PEER
inline constexpr Folder kDoubts{"live/sealed/doubts/"};        // PEER

inline constexpr Folder kFleet{"live/fleet/"};
inline constexpr Folder kJoined{"live/fleet/joined/"};            // PEER
inline constexpr Folder kRemoved{"live/fleet/removed/"};          // PEER/FINGERPRINT
inline constexpr Folder kInvitations{"live/fleet/invitations/"};  // ID
inline constexpr Folder kRevoked{"live/fleet/revoked/"};          // ID
inline constexpr Folder kUses{"live/fleet/uses/"};                // ID/FINGERPRINT.used or .again

// These are only read by the transactions that write them.
inline constexpr Folder kClaims{"spent/claims/"};        // PEER/KEY_ID, of an instant key.
inline constexpr Folder kWitnesses{"spent/witnesses/"};  // A process's first LEASE.
inline constexpr Folder kLeaves{"spent/leaves/"};        // PEER/ROTATION_ID

// The first name after all those that start with `prefix`.
inline std::string EndOf(std::string prefix) {
  ++prefix.back();
  return prefix;
}

}  // namespace pqkx::server::replica
