#include "pqkx/config/peer_store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <set>
#include <thread>

#include "common/config/peer_file.h"
#include "common/config/peer_table.h"
#include "common/config/record_files.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

fs::path JoinedPath(const Paths& paths, const std::string& name) {
  return RecordPath(paths, kJoined / name);
}

// The one that counts.
fs::path FileOfPeer(const Paths& paths, const std::string& name) {
  return MayExist(PeerPath(paths, name)) ? PeerPath(paths, name) : JoinedPath(paths, name);
}

Result<Peer> ReadPeer(const fs::path& path, decltype(ParsePeer) parse) {
  return parse(AsText(PQKX_TRY(ReadPeerFile(path)).Expose()), path);
}

using ReadPeers = std::map<std::string, Result<Peer>>;

Result<ReadPeers> ReadPeersIn(const fs::path& folder, decltype(ParsePeer) parse) {
  ReadPeers peers;
  const std::vector<fs::path> files = PQKX_TRY(ListFolder(folder));
  for (const fs::path& file : files) {
    const std::string name = PeerOfFile(file);
    if (!name.empty()) peers.emplace(name, ReadPeer(folder / file, parse));
  }
  return peers;
}

Result<ReadPeers> ReadJoinedPeers(const Paths& paths) {
  ReadPeers peers;
  if (MayExist(paths.snapshot())) {
    const Snapshot snapshot = PQKX_TRY(LoadJournal(paths.snapshot()));
    for (const auto& [record, text] : kJoined.In(snapshot.records)) {
      peers.emplace(kJoined.Owner(record), ParseJoinedPeer(text, kJoined.Owner(record) + ".toml"));
    }
  } else if (MayExist(paths.joined_peers())) {
    peers = PQKX_TRY(ReadPeersIn(paths.joined_peers(), ParseJoinedPeer));
  }
  if (peers.empty()) return peers;
  // A name that the operator's files have stated hides a peer that joined, even with no file.
  if (const Result<Snapshot> list = LoadJournal(paths.remembered_peers())) {
    for (const auto& [name, text] : list->records) {
      if (!text.ends_with(kHadJoined)) peers.erase(name);
    }
  }
  return peers;
}

// False if there is no such file. The daemon could make the folder a link, which root must not
// follow.
Result<bool> RemoveJoinedFile(const Paths& paths, const std::string& name) {
  const fs::path path = JoinedPath(paths, name);
  if (std::error_code unknown; !fs::exists(fs::symlink_status(path, unknown))) return false;
  const Descriptor folder(
      open(paths.joined_peers().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const bool removed =
      folder && (unlinkat(folder.get(), path.filename().c_str(), 0) == 0 || errno == ENOENT) &&
      fsync(folder.get()) == 0;
  if (removed) return true;
  return Error(Reason::kPermissionDenied, "cannot remove ", path.string(), ": ",
               std::generic_category().message(errno),
               "; run this with sudo, and check that its folder is no link");
}

struct Folder {
  PeersByName peers;
  std::map<std::string, Error> faults;
};

// A state folder that cannot be read is a fault, and hinders no other peer.
Result<Folder> ReadFolder(const Paths& paths) {
  Folder folder;
  ReadPeers peers = PQKX_TRY(ReadPeersIn(paths.peers(), ParsePeer));
  Result<ReadPeers> joined = ReadJoinedPeers(paths);
  joined ? peers.merge(*joined) : void(folder.faults.emplace("", joined.error()));
  for (auto& [name, peer] : peers) {
    if (peer) {
      folder.peers.emplace(name, std::move(*peer));
    } else if (peer.error().reason() != Reason::kNotFound) {  // It may have just been removed.
      folder.faults.emplace(name, peer.error());
    }
  }
  return folder;
}

// Offers the folder's peers to `table`, and returns the faults and the clashes.
std::vector<Error> Fill(PeerTable& table, const Folder& folder, const Paths& paths) {
  for (const bool operators_own : {true, false}) {  // In the order of a daemon that starts.
    for (const auto& [name, peer] : folder.peers) {
      const bool is_own = peer.invitation.empty() || MayExist(PeerPath(paths, name));
      if (is_own == operators_own) table.Offer(peer);
    }
  }
  std::vector<Error> problems;
  problems.reserve(folder.faults.size() + table.left_out().size());
  for (const auto& [name, fault] : folder.faults) problems.push_back(fault);
  for (const auto& [name, left_out] : table.left_out()) {
    problems.emplace_back(left_out.why.reason(), FileOfPeer(paths, name).string(), ": ",
                          left_out.why.message());
  }
  return problems;
}

Error UnknownPeer(const Paths& paths, std::string_view name, const Folder& folder) {
  if (folder.faults.contains("")) return folder.faults.at("");
  const auto names = std::views::keys(folder.peers);
  const std::vector<std::string_view> known(names.begin(), names.end());
  return Error(Reason::kNotFound, "there is no peer ", Quoted(name), " in ", paths.peers().string(),
               known.empty() ? "; add one with `pqkx peer add`" : Suggestion(name, known));
}

Result<std::string> TextFor(const Paths& paths, const PeerEdit& edit) {
  const fs::path path = PeerPath(paths, edit.after.name);
  std::string text = PeerText(edit.after);
  PQKX_TRY(ParsePeer(text, path));
  if (!edit.before || !edit.had_file) return text;
  const auto old = PQKX_TRY(ReadPeerFile(path));
  return EditedPeerText(AsText(old.Expose()), *edit.before, edit.after);
}

// A spool that is not mounted looks like an empty one, but for the state folder's note.
Status MarkRemoval(const Paths& paths, const std::string& name) {
  const std::string mark = name + std::string(kRemovalMark);
  Status in_spool;
  if (MayExist(paths.spool() / kStoreName)) {
    in_spool = WriteFile(paths.spool() / mark, {}, {.replace = true});
    if (in_spool) return {};
  }
  if (!MayExist(paths.state() / kStoreWitnessName)) return in_spool;
  return WriteFile(paths.state() / mark, {}, {.replace = true});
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
  if (MayExist(PeerPath(paths, checked))) return ReadPeer(PeerPath(paths, checked), ParsePeer);
  const Folder folder = PQKX_TRY(ReadFolder(paths));
  if (folder.peers.contains(checked)) return folder.peers.at(checked);
  if (folder.faults.contains(checked)) return folder.faults.at(checked);
  return UnknownPeer(paths, name, folder);
}

Result<SavedPeers> SavePeers(const Paths& paths, const std::optional<Fingerprint>& own,
                             bool replace,
                             const std::function<std::vector<Peer>(const PeersByName&)>& choose,
                             const std::function<void(const SavedPeers&)>& before_saving) {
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
    edit.had_file = MayExist(PeerPath(paths, name));
    if (edit.after.next_fingerprint == edit.after.fingerprint) edit.after.next_fingerprint.reset();
    const bool same_host = edit.before && edit.after.Continues(*edit.before);
    edit.after.invitation = same_host ? edit.before->invitation : "";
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
    std::string text = PQKX_TRY(TextFor(paths, edit));
    files.push_back({PeerPath(paths, name), std::move(text)});
  }
  before_saving(saved);
  PQKX_TRY(WriteFiles(files, {.mode = 0644, .replace = replace, .inherit_owner = true}));
  for (const PeerEdit& edit : saved.edits) {
    // A replica's copies are not its to change.
    if (MayExist(paths.replica()) || !MayExist(PeerPath(paths, edit.after.name))) continue;
    const Result<bool> tidied = RemoveJoinedFile(paths, edit.after.name);
    if (!tidied) saved.problems.push_back(tidied.error());
  }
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
  // In this order, so that a hidden file never comes to light.
  const Result<bool> had_joined = RemoveJoinedFile(paths, checked);
  Status removed = RemoveFile(PeerPath(paths, checked));
  if (!had_joined) return had_joined.error();
  if (removed || (*had_joined && !MayExist(PeerPath(paths, checked)))) return {};
  if (removed.error().reason() != Reason::kNotFound) return removed;
  return UnknownPeer(paths, name, PQKX_TRY(ReadFolder(paths)));
}

Result<bool> ForgetPeer(const Paths& paths, const std::string& name) {
  PQKX_TRY(MarkRemoval(paths, name));
  const Result<Snapshot> kept = LoadJournal(RecordJournal(paths));
  if (kept && kept->records.contains(kPushes / name)) {
    PQKX_TRY(AppendToJournal(RecordJournal(paths),
                             JournalEntry({{kPushes / name, std::nullopt}}, 0, 0)));
  }
  const Result<Snapshot> list = LoadJournal(paths.remembered_peers());
  if (!list || !list->records.contains(name)) return false;
  PQKX_TRY(AppendToJournal(paths.remembered_peers(), JournalEntry({{name, std::nullopt}}, 0, 0)));
  const bool had_joined = list->records.at(name).ends_with(kHadJoined);
  if (!MayExist(had_joined ? paths.joined_peers() : paths.peers())) return RemovalMayNotLast();
  return true;
}

}  // namespace pqkx::config
