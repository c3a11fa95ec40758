// Reading and changing DIR/peers in one go, as commands do. A broken file hinders no other.
#pragma once

#include <functional>
#include <map>

#include "pqkx/config/peers.h"

namespace pqkx::config {

using PeersByName = std::map<std::string, Peer>;

struct PeerListing {
  PeersByName peers;            // Of every file that parses, even one in a clash.
  std::vector<Error> problems;  // One for each bad file or clash.
};

// Fails only if the folder cannot be listed. `own` is the host's fingerprint, if it is known.
Result<PeerListing> ListPeers(const Paths& paths, const std::optional<Fingerprint>& own);

struct PeerEdit {
  std::optional<Peer> before;  // None if it is new, or its file was broken.
  Peer after;

  bool changed() const { return before != after; }
};

struct SavedPeers {
  std::vector<PeerEdit> edits;
  std::vector<Error> problems;  // Of the other files.
};

// Locks and reads the folder, and saves the peers that `choose` returns, whose names must differ.
// Saves none if one would clash, or without `replace` would change a file. Comments are kept.
Result<SavedPeers> SavePeers(const Paths& paths, const std::optional<Fingerprint>& own,
                             bool replace,
                             const std::function<std::vector<Peer>(const PeersByName&)>& choose);

// kNotFound if there is no such peer.
Status RemovePeer(const Paths& paths, std::string_view name);

}  // namespace pqkx::config
