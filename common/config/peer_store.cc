#include "pqkx/config/peer_store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "common/config/peer_file.h"
#include "common/config/peer_table.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

Result<std::vector<std::string>> PeerNames(const Paths& paths) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator file(paths.peers(), error); file != fs::directory_iterator();
       file.increment(error)) {
    if (std::string name = PeerOfFile(*file); !name.empty()) names.push_back(std::move(name));
  }
  if (error && error != std::errc::no_such_file_or_directory) return CannotList(paths, error);
  std::ranges::sort(names);
  return names;
}

Result<Peer> ReadPeer(const fs::path& path) {
  const auto file = PQKX_TRY(ReadPeerFile(path));
  return ParsePeer(AsText(file.Expose()), path);
}

struct Folder {
  PeersByName peers;
  std::map<std::string, Error> faults;
};

Result<Folder> ReadFolder(const Paths& paths) {
  Folder folder;
  const auto names = PQKX_TRY(PeerNames(paths));
  for (const std::string& name : names) {
    auto peer = ReadPeer(PeerPath(paths, name));
    if (peer) {
      folder.peers.emplace(name, std::move(*peer));
    } else if (peer.error().reason() != Reason::kNotFound) {  // Else it has just been removed.
      folder.faults.emplace(name, peer.error());
    }
  }
  return folder;
}

// Offers the folder's peers to `table`, and returns the faults and the clashes.
std::vector<Error> Fill(PeerTable& table, const Folder& folder, const Paths& paths) {
  for (const auto& [name, peer] : folder.peers) table.Offer(peer);
  std::vector<Error> problems;
  problems.reserve(folder.faults.size() + table.left_out().size());
  for (const auto& [name, fault] : folder.faults) problems.push_back(fault);
  for (const auto& [name, left_out] : table.left_out()) {
    problems.emplace_back(left_out.why.reason(), PeerPath(paths, name).string(), ": ",
                          left_out.why.message());
  }
  return problems;
}

// For a failure to open a peer's file: where there is none, suggests a near name.
Error ExplainUnknownPeer(const Paths& paths, std::string_view name, Error error) {
  if (error.reason() != Reason::kNotFound) return error;
  const auto names = PQKX_TRY(PeerNames(paths));
  const std::vector<std::string_view> known(names.begin(), names.end());
  return Error(Reason::kNotFound, "there is no peer ", Quoted(name), " in ", paths.peers().string(),
               known.empty() ? "; add one with `pqkx peer add`" : Suggestion(name, known));
}

Result<std::string> TextFor(const PeerEdit& edit, const fs::path& path) {
  std::string text = PeerText(edit.after);
  PQKX_TRY(ParsePeer(text, path));
  if (!edit.before) return text;
  const auto old = PQKX_TRY(ReadPeerFile(path));
  return EditedPeerText(AsText(old.Expose()), *edit.before, edit.after);
}

}  // namespace

Result<PeerListing> ListPeers(const Paths& paths, const std::optional<Fingerprint>& own) {
  Folder folder = PQKX_TRY(ReadFolder(paths));
  PeerTable table(own);
  std::vector<Error> problems = Fill(table, folder, paths);
  return PeerListing{std::move(folder.peers), std::move(problems)};
}

Result<Peer> LoadPeer(const Paths& paths, std::string_view name) {
  const auto checked = PQKX_TRY(ParsePeerName(name));
  auto peer = ReadPeer(PeerPath(paths, checked));
  if (!peer) return ExplainUnknownPeer(paths, name, peer.error());
  return peer;
}

Result<SavedPeers> SavePeers(const Paths& paths, const std::optional<Fingerprint>& own,
                             bool replace,
                             const std::function<std::vector<Peer>(const PeersByName&)>& choose) {
  PQKX_TRY(MakeFolder(paths.peers()));
  // Two additions at once could each pass the checks below, and clash.
  const Descriptor lock(open(paths.peers().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || flock(lock.get(), LOCK_EX) != 0) {
    return Error(Reason::kPermissionDenied, "cannot lock ", paths.peers().string(),
                 "; run this as its owner, or with sudo");
  }
  Folder others = PQKX_TRY(ReadFolder(paths));

  SavedPeers saved;
  for (Peer& peer : choose(others.peers)) {
    PQKX_TRY(ParsePeerName(peer.name));
    PeerEdit& edit = saved.edits.emplace_back(PeerEdit{.after = std::move(peer)});
    const std::string& name = edit.after.name;
    if (auto old = others.peers.extract(name)) edit.before = std::move(old.mapped());
    const bool exists = others.faults.erase(name) > 0 || edit.before;
    if (exists && edit.changed() && !replace) {
      return Error(Reason::kAlreadyExists, "peer ", Quoted(name), " already exists with other ",
                   "settings; add --replace to replace them all, or use `pqkx peer set`");
    }
  }

  PeerTable table(own);
  saved.problems = Fill(table, others, paths);
  std::vector<FileToWrite> files;
  for (const PeerEdit& edit : saved.edits) {
    const std::string& name = edit.after.name;
    table.Offer(edit.after);
    if (table.Find(name) == nullptr) return table.left_out().at(name).why;
    if (!edit.changed()) continue;
    const fs::path path = PeerPath(paths, name);
    std::string text = PQKX_TRY(TextFor(edit, path));
    files.push_back({path, std::move(text)});
  }
  PQKX_TRY(WriteFiles(files, {.mode = 0644, .replace = replace, .inherit_owner = true}));
  return saved;
}

Status RemovePeer(const Paths& paths, std::string_view name) {
  const auto checked = PQKX_TRY(ParsePeerName(name));
  // Without the lock, a change that has already read the file could write it back. But whoever can
  // read the folder can hold the lock, and must not hold up a removal for long.
  const Descriptor lock(open(paths.peers().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; lock && tries < 50 && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  auto removed = RemoveFile(PeerPath(paths, checked));
  if (!removed) return ExplainUnknownPeer(paths, name, removed.error());
  return {};
}

}  // namespace pqkx::config
