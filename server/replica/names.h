// The names of a host's records, below its own prefix in etcd.
#pragma once

#include <string>

#include "common/config/records.h"

namespace pqkx::server::replica {

using Folder = config::RecordFolder;

// Every replica watches these, and keeps a copy.
inline constexpr Folder kWatched{"live/"};
inline constexpr Folder kMembers{"live/members/"};   // LEASE
inline constexpr Folder kReady{"live/ready/"};       // LEASE. The oldest starts the rotations.
inline constexpr Folder kGrants{"live/grants/"};     // LEASE/LEASE: to whom, and from whom.
inline constexpr Folder kRotateNow{"live/rotate/"};  // LEASE: its last `pqkx peer rotate`.
inline constexpr Folder kSyncs{"live/syncs/"};       // LEASE

inline constexpr Folder kSealed{"live/sealed/"};
inline constexpr Folder kKeys{"live/sealed/keys/"};            // PEER/KEY_ID
inline constexpr Folder kTrees{"live/sealed/trees/"};          // PEER/ROTATION_ID
inline constexpr Folder kOpenTrees{"live/sealed/open/"};       // PEER/ROTATION_ID, also once ended.
inline constexpr Folder kParts{"live/sealed/parts/"};          // PEER/ROTATION_ID/LAST_LEAF
inline constexpr Folder kOwnTrees{"live/sealed/own/"};         // PEER
inline constexpr Folder kRotations{"live/sealed/rotations/"};  // PEER
inline constexpr Folder kMaybeRestarted{"live/sealed/doubts/"};  // PEER

// The registry: its count, and each of its records under the name that config gives it.
inline constexpr Folder kFleet{"live/fleet/"};

// These are only read by the transactions that write them.
inline constexpr Folder kCarried{"spent/carried/"};           // PEER/ID, of a key or a tree.
inline constexpr Folder kClaims{"spent/claims/"};             // PEER/KEY_ID, of an instant key.
inline constexpr Folder kLastHeartbeats{"spent/witnesses/"};  // A process's first LEASE.
inline constexpr Folder kLeaves{"spent/leaves/"};             // PEER/ROTATION_ID

// What the id of a rotation shares with those of its trees' keys.
inline std::string StartOfTree(const std::string& id_in_hex) { return id_in_hex.substr(0, 8); }

// How the names of a carried tree's parts start.
inline std::string PartsOf(const std::string& tree) {
  return kParts.Of(kOpenTrees.Owner(tree), kOpenTrees.Item(tree)) + "/";
}

// Eight digits, so that the names sort as the leaves do.
inline std::string NameOfLeaf(uint32_t index) {
  return std::to_string(100'000'000 + index).substr(1);
}

// The first name after all those that start with `prefix`.
inline std::string EndOf(std::string prefix) {
  ++prefix.back();
  return prefix;
}

}  // namespace pqkx::server::replica
