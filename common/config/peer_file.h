// What the readers of the peers' folder know about its files.
#pragma once

#include "pqkx/config/peers.h"

namespace pqkx::config {

inline std::filesystem::path PeerPath(const Paths& paths, const std::string& name) {
  return paths.peers() / (name + ".toml");
}

// Empty for hidden files and other endings, such as an editor's backups, which are not peers.
inline std::string PeerOfFile(const std::filesystem::path& file) {
  std::string name = file.stem();
  return file.extension() == ".toml" && !name.starts_with('.') ? name : "";
}

inline bool IsPeerFile(const std::filesystem::path& file) { return !PeerOfFile(file).empty(); }

Error CannotList(const std::filesystem::path& folder, std::error_code error);

// The names of its entries. None if there is no such folder.
Result<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& folder);

// The daemon writes the file of a peer that joined, so that file may say only who the peer is: not
// whom to call, nor which tunnel to key.
Result<Peer> ParseJoinedPeer(std::string_view toml, const std::filesystem::path& path);

// Refuses a pipe or a device, which could keep the reader waiting. kNotFound only if the folder
// has no such entry, and kFailedPrecondition for a fault that may pass by itself.
Result<SecretBytes> ReadPeerFile(const std::filesystem::path& path);

// Where the first line that sets `key` has that word, or npos.
size_t FindSetting(std::string_view toml, std::string_view key);

// The text of the file of `before`, with only the lines changed that must change.
std::string EditedPeerText(std::string_view toml, const Peer& before, const Peer& after);

// Whether a file that ParsePeer refuses still states that peer's fingerprints, and no other. Any
// doubt counts as no.
bool StatesFingerprintsOf(std::string_view toml, const Peer& peer);

}  // namespace pqkx::config
