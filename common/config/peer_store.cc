// The folder of peers, and the rules that span its files.
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <map>

#include "common/config/peer_file.h"
#include "common/config/toml_reader.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"
#include "pqkx/config/peers.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

// Sorted. Hidden files and other endings, such as an editor's backups, are not peers.
Result<std::vector<std::string>> PeerNames(const Paths& paths) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator file(paths.peers(), error); file != fs::directory_iterator();
       file.increment(error)) {
    std::string name = file->path().stem();
    if (file->path().extension() != ".toml" || name.starts_with('.')) continue;
    if (names.size() == kMostPeers) {
      return Error(Reason::kResourceExhausted, paths.peers().string(),
                   " holds more than the limit of ", kMostPeers, " peers; remove some");
    }
    names.push_back(std::move(name));
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return Error(Reason::kFailedPrecondition, "cannot list ", paths.peers().string(), ": ",
                 error.message(), "; check its owner and its mode");
  }
  std::ranges::sort(names);
  return names;
}

Result<Peer> ReadPeer(const fs::path& path) {
  const auto file = PQKX_TRY(ReadConfigFile(path));
  return ParsePeer(AsText(file.Expose()), path);
}

Result<std::vector<Peer>> ReadPeersExcept(const Paths& paths, std::string_view left_out) {
  const auto names = PQKX_TRY(PeerNames(paths));
  std::vector<Peer> peers;
  for (const std::string& name : names) {
    if (name == left_out) continue;
    auto peer = ReadPeer(PeerPath(paths, name));
    if (peer) {
      peers.push_back(std::move(*peer));
    } else if (peer.error().reason() != Reason::kNotFound) {  // Else it has just been removed.
      return peer.error();
    }
  }
  return peers;
}

Status CheckDistinct(const std::vector<Peer>& peers, const std::optional<Fingerprint>& own) {
  std::map<std::string, std::string_view> holders;
  for (const Peer& peer : peers) {
    if (peer.fingerprint == own) {
      return Error(Reason::kInvalidArgument, "peer ", Quoted(peer.name),
                   " has this host's own fingerprint; give it the other host's. If that one was "
                   "cloned from this, remove its identity.pem and run `pqkx init` there");
    }
    std::vector<std::string> traits{"fingerprint " + peer.fingerprint.ToHex()};
    if (peer.wireguard) traits.push_back("WireGuard peer " + peer.wireguard->ToString());
    for (const std::string& trait : traits) {
      const auto [holder, is_first] = holders.emplace(trait, peer.name);
      if (is_first) continue;
      return Error(Reason::kAlreadyExists, "peers ", Quoted(holder->second), " and ",
                   Quoted(peer.name), " have the same ", trait, "; only one of them can");
    }
  }
  return {};
}

// For a failure to open a peer's file: where there is none, suggests the nearest name.
Error ExplainUnknownPeer(const Paths& paths, std::string_view name, Error error) {
  if (error.reason() != Reason::kNotFound) return error;
  const auto names = PQKX_TRY(PeerNames(paths));
  const std::vector<std::string_view> known(names.begin(), names.end());
  return Error(Reason::kNotFound, "there is no peer ", Quoted(name), " in ", paths.peers().string(),
               known.empty() ? "; add one with `pqkx peer add`" : Suggestion(name, known));
}

}  // namespace

Result<std::vector<Peer>> LoadPeers(const Paths& paths, const std::optional<Fingerprint>& own) {
  auto peers = PQKX_TRY(ReadPeersExcept(paths, ""));
  PQKX_TRY(CheckDistinct(peers, own));
  return peers;
}

Result<Peer> LoadPeer(const Paths& paths, std::string_view name) {
  const auto checked = PQKX_TRY(ParsePeerName(name));
  auto peer = ReadPeer(PeerPath(paths, checked));
  if (!peer) return ExplainUnknownPeer(paths, name, peer.error());
  return peer;
}

Status SavePeer(const Paths& paths, const Peer& peer, const std::optional<Fingerprint>& own,
                bool replace) {
  PQKX_TRY(ParsePeerName(peer.name));
  const fs::path path = PeerPath(paths, peer.name);
  const std::string text = PeerText(peer);
  PQKX_TRY(ParsePeer(text, path));
  PQKX_TRY(MakeFolder(paths.peers()));

  // Two additions at once could each pass the checks below, and clash.
  const Descriptor lock(open(paths.peers().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || flock(lock.get(), LOCK_EX) != 0) {
    return Error(Reason::kPermissionDenied, "cannot lock ", paths.peers().string(),
                 "; run this as its owner, or with sudo");
  }
  auto peers = PQKX_TRY(ReadPeersExcept(paths, peer.name));
  if (peers.size() == kMostPeers) {
    return Error(Reason::kResourceExhausted, "the limit is ", kMostPeers, " peers; remove one");
  }
  peers.push_back(peer);
  PQKX_TRY(CheckDistinct(peers, own));
  if (const auto old = ReadPeer(path); old && *old == peer) return {};

  auto written =
      WriteFile(path, AsBytes(text), {.mode = 0644, .replace = replace, .inherit_owner = true});
  if (written || written.error().reason() != Reason::kAlreadyExists) return written;
  return Error(Reason::kAlreadyExists, "peer ", Quoted(peer.name),
               " already exists with other settings; add --replace to change them");
}

Status RemovePeer(const Paths& paths, std::string_view name) {
  const auto checked = PQKX_TRY(ParsePeerName(name));
  auto removed = RemoveFile(PeerPath(paths, checked));
  if (!removed) return ExplainUnknownPeer(paths, name, removed.error());
  return {};
}

}  // namespace pqkx::config
