#pragma once

#include <deque>

#include "common/config/file_follower.h"
#include "server/node/environment.h"
#include "server/store/journal_file.h"

namespace pqkx::server {

// The registry of one daemon: the state folder's peers and uses, and the operator's invitations.
// Commands change those files themselves, so it follows them. Every other kind of record is in one
// journal. Only the writing leaves the executor.
class FolderRegistry final : public Registry {
 public:
  FolderRegistry(async::Executor& executor, Workers& workers, Monitor& monitor,
                 config::FileFollower& follower, config::Paths paths, StateFolder& state);

  void Commit(Plan plan, async::Callback<Status> done) override;
  Status CheckWritable() const override;
  Status CheckRecord(const std::string& name) override;

  // Without the uses, an invitation would start afresh.
  Status CheckUses();

  // Before the workers stop.
  void Close();

 private:
  struct Waiting {
    Plan plan;
    async::Callback<Status> done;
  };

  Status Take(const std::filesystem::path& file, const Result<std::string_view>& text);
  void EndBatch(const config::RecordFolder& kind, bool folder_is_sound);
  void ServeNext();
  void SaveFiles(const RecordChanges& changes);
  void EndSave(const RecordChanges& changes, const Status& saved);
  void SaveInJournal();
  config::Snapshot WholeJournal() const;
  void EndChange(const Status& saved);

  async::Executor& executor_;
  Workers& workers_;
  config::FileFollower& follower_;
  const config::Paths paths_;
  StateFolder& state_;
  RecordChanges read_;                       // In the follower's present batch.
  std::map<std::string, Error> unreadable_;  // By the name of a record, or of its folder.
  bool has_uses_ = false;
  std::deque<Waiting> waiting_;
  async::Callback<Status> saving_;  // Awaits the change that is under way.
  JournalFile journal_;
  RecordChanges for_journal_;  // That change's part, which is saved after its files.
  bool awaits_journal_ = false;
  bool closed_ = false;
  Status unforeseen_;  // Why the last save failed, if a look at the disk would not have told.
};

}  // namespace pqkx::server
