// Reading and changing DIR/peers in one go, as commands do. A broken file hinders no other.
// Peers that joined are listed and removed too. Changing one moves its file to DIR/peers, out of
// the daemon's reach.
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

// Whether either folder has a file of that name, even a broken one.
bool HasPeerFile(const Paths& paths, const std::string& name);

// Removes a file of the state folder that DIR/peers hides, so that it can never come back.
Status RemoveHiddenPeer(const Paths& paths, const std::string& name);

}  // namespace pqkx::config
