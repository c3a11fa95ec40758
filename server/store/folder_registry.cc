// Beside STATE/uses/ID/FINGERPRINT.used there may be two more files:
//
//   .draft   The peer's file. It is written before the use, and one rename then makes it a peer. So
//            after a crash, a use with a draft is unfinished, and one without was a peer.
//   .again   An identity that was a peer already has shown the invitation. It spends no use.
#include "server/store/folder_registry.h"

#include <unistd.h>

#include <utility>

#include "common/config/peer_file.h"
#include "common/config/record_files.h"
#include "pqkx/config/files.h"
#include "pqkx/config/invitations.h"

namespace pqkx::server {
namespace {

namespace fs = std::filesystem;

Status Checked(const auto& result) { return result ? Status() : result.error(); }

Status SaveRecord(const fs::path& path, const std::optional<std::string>& text) {
  if (!text) return config::MayExist(path) ? config::RemoveFile(path) : Status();
  PQKX_TRY(config::MakeFolder(path.parent_path()));
  return config::WriteFile(path, AsBytes(*text), {.mode = 0644, .replace = true});
}

// A join is the only change of several records that one daemon makes.
Status SaveChanges(const config::Paths& paths, StateFolder& state, const RecordChanges& changes) {
  PQKX_TRY(state.Check());
  const auto& [first, text] = *changes.begin();
  const auto& [last, user] = *changes.rbegin();
  if (!config::kJoined.Has(first) || !config::kUses.Has(last) || !text) {
    if (changes.size() > 1) return Error(Reason::kInternal, "files cannot take that change whole");
    return SaveRecord(config::RecordPath(paths, first), text);
  }
  const fs::path use = config::RecordPath(paths, last);
  const fs::path draft = fs::path(use).replace_extension(".draft");
  PQKX_TRY(config::MakeFolder(paths.joined_peers()));
  PQKX_TRY(SaveRecord(draft, text));
  PQKX_TRY(SaveRecord(use, user));
  // A slow card leaves time for the operator to withdraw the invitation.
  if (PQKX_TRY(config::LoadInvitation(paths, config::kUses.Owner(last))).revoked) {
    return Error(Reason::kAborted, "the invitation has been withdrawn");
  }
  return config::RenameFile(draft, config::RecordPath(paths, first));
}

}  // namespace

FolderRegistry::FolderRegistry(async::Executor& executor, Workers& workers, Monitor& monitor,
                               config::FileFollower& follower, config::Paths paths,
                               StateFolder& state)
    : executor_(executor),
      workers_(workers),
      follower_(follower),
      paths_(std::move(paths)),
      state_(state),
      journal_(executor, workers, monitor, config::RecordJournal(paths_), &state) {
  const auto saved = journal_.Open([this] { return WholeJournal(); },
                                   [this] {
                                     if (awaits_journal_)
                                       EndChange(Status(journal_.last_outcome()));
                                   });
  if (saved) Adopt({saved->records.begin(), saved->records.end()});
  config::FileFollower::Folder folder{
      .path = paths_.joined_peers(),
      .wants = config::IsPeerFile,
      .take = std::bind_front(&FolderRegistry::Take, this),
      .done = std::bind_front(&FolderRegistry::EndBatch, this, config::kJoined),
      .waits_for_editors = true};
  follower.Follow(folder, executor.Now());
  folder.path = paths_.invitations();
  folder.wants = [](const fs::path& name) {
    return config::ParseInvitationId(name.stem().native()) &&
           (name.extension() == ".toml" || name.extension() == ".revoked");
  };
  folder.done = std::bind_front(&FolderRegistry::EndBatch, this, config::kInvitations);
  folder.waits_for_editors = false;
  follower.Follow(folder, executor.Now());
  if (config::MayExist(config::MarkOfUses(paths_)) || config::MayExist(paths_.invitation_uses())) {
    follower.Expect(paths_.invitations());
  }
  (void)CheckUses();  // It is asked again before each change.
}

Status FolderRegistry::Take(const fs::path& file, const Result<std::string_view>& text) {
  const bool is_peer = file.parent_path() == paths_.joined_peers();
  const bool is_revoked = file.extension() == ".revoked";
  const config::RecordFolder& kind =
      is_peer ? config::kJoined : (is_revoked ? config::kRevoked : config::kInvitations);
  const std::string name = kind / file.stem().native();
  const bool is_there = text || text.error().reason() != Reason::kNotFound;
  Status sound = text || !is_there ? Status() : text.error();
  if (text && is_peer) sound = Checked(config::ParseJoinedPeer(*text, file));
  if (text && !is_peer && !is_revoked) sound = Checked(config::ParseInvitation(*text, file));

  unreadable_.erase(name);
  if (!sound) unreadable_.emplace(name, sound.error());
  // A revocation holds by its name alone.
  read_[name] = is_there && (sound || is_revoked) ? std::optional<std::string>(text ? *text : "")
                                                  : std::nullopt;
  return sound;
}

void FolderRegistry::EndBatch(const config::RecordFolder& kind, bool folder_is_sound) {
  unreadable_.erase(kind / "");
  if (!folder_is_sound) {
    const fs::path folder = config::RecordPath(paths_, kind / "any").parent_path();
    unreadable_.emplace(kind / "", Error(Reason::kInternal, folder.string(), " cannot be read"));
  }
  Adopt(std::exchange(read_, {}));
}

Status FolderRegistry::CheckRecord(const std::string& name) {
  if (config::kUses.Has(name)) return CheckUses();
  auto found = unreadable_.find(name.substr(0, name.find('/') + 1));
  if (found == unreadable_.end()) found = unreadable_.find(name);
  return found == unreadable_.end() ? Status() : found->second;
}

// Only this daemon writes them, so they are read once, and again if their folder comes back.
Status FolderRegistry::CheckUses() {
  const bool are_due = joined_peers() > 0 || !config::kUses.In(records()).empty() ||
                       config::MayExist(config::MarkOfUses(paths_));
  if (are_due && !config::MayExist(paths_.invitation_uses())) {
    has_uses_ = false;
    return Error(Reason::kFailedPrecondition, "the folder ", paths_.invitation_uses().string(),
                 " is missing; put it back or, once its invitations are revoked, make it anew");
  }
  if (has_uses_ && access(paths_.invitation_uses().c_str(), R_OK | X_OK) == 0) return {};
  const Records uses = PQKX_TRY(config::LoadUses(paths_));
  Adopt({uses.begin(), uses.end()});
  has_uses_ = config::MayExist(paths_.invitation_uses());
  return {};
}

Status FolderRegistry::CheckWritable() const {
  PQKX_TRY(config::CheckStateIsWritable(paths_));
  const auto folder = unreadable_.find(config::kJoined / "");
  return folder == unreadable_.end() ? unforeseen_ : folder->second;
}

void FolderRegistry::Commit(Plan plan, async::Callback<Status> done) {
  waiting_.push_back({std::move(plan), std::move(done)});
  ServeNext();
}

void FolderRegistry::ServeNext() {
  while (!saving_ && !waiting_.empty()) {
    const Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    const Result<RecordChanges> changes = next.plan();
    if (!changes || changes->empty()) {
      next.done(Checked(changes));
      continue;
    }
    saving_ = next.done;
    RecordChanges for_files;
    for (const auto& change : *changes) {
      (config::IsInJournal(change.first) ? for_journal_ : for_files).insert(change);
    }
    for_files.empty() ? SaveInJournal() : SaveFiles(for_files);
  }
}

void FolderRegistry::SaveFiles(const RecordChanges& changes) {
  const auto saved = std::make_shared<Status>();
  workers_.Run(
      "local", this, /*slow=*/true,
      [this, changes, saved] { *saved = SaveChanges(paths_, state_, changes); },
      [this, changes, saved] {
        EndSave(changes, *saved);
        *saved && !for_journal_.empty() ? SaveInJournal() : EndChange(*saved);
      });
}

void FolderRegistry::SaveInJournal() {
  if (closed_) return EndChange(Error(Reason::kUnavailable, "pqkxd is stopping"));
  awaits_journal_ = true;
  journal_.Add(for_journal_, 0);
}

config::Snapshot FolderRegistry::WholeJournal() const {
  config::Snapshot whole;
  for (const auto& record : records()) {
    if (config::IsInJournal(record.first)) whole.records.insert(record);
  }
  if (!awaits_journal_) return whole;
  for (const auto& [name, text] : for_journal_) {
    text ? void(whole.records[name] = *text) : void(whole.records.erase(name));
  }
  return whole;
}

void FolderRegistry::EndChange(const Status& saved) {
  awaits_journal_ = false;
  RecordChanges changes = std::exchange(for_journal_, {});
  if (saved) Adopt(std::move(changes));
  saving_(saved);
  saving_ = nullptr;
  ServeNext();
}

void FolderRegistry::Close() {
  closed_ = true;
  journal_.Close();
  if (awaits_journal_) EndChange(Error(Reason::kUnavailable, "pqkxd is stopping"));
}

// The records follow what is on disk, which after a failure may be a part of the change.
void FolderRegistry::EndSave(const RecordChanges& changes, const Status& saved) {
  const Reason cause = saved ? Reason::kAborted : saved.error().reason();
  const bool is_a_fault = cause != Reason::kAborted && cause != Reason::kNotFound;
  unforeseen_ = is_a_fault && config::CheckStateIsWritable(paths_) ? saved : Status();
  RecordChanges uses;
  for (const auto& [name, text] : changes) {
    if (!config::kUses.Has(name)) continue;
    for (const std::string& use : {name, fs::path(name).replace_extension(".draft").native()}) {
      const bool is_there = config::MayExist(config::RecordPath(paths_, use));
      uses[use] = is_there ? std::optional("") : std::nullopt;
    }
  }
  Adopt(std::move(uses));
  for (const auto& [name, text] : changes) {
    follower_.Read(config::RecordPath(paths_, name), executor_.Now());
  }
}

}  // namespace pqkx::server
