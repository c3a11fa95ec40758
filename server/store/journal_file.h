#pragma once

#include "server/node/environment.h"
#include "server/node/registry.h"
#include "server/store/state_folder.h"

namespace pqkx::server {

// A Journal in one file. It adds each change to the end, off the executor, and writes the file anew
// at its first change and whenever the additions have outgrown it.
class JournalFile final : public Journal {
 public:
  // Without `state`, it makes its folder whenever that is missing.
  JournalFile(async::Executor& executor, Workers& workers, Monitor& monitor,
              std::filesystem::path path, StateFolder* state = nullptr)
      : executor_(executor),
        workers_(workers),
        monitor_(monitor),
        path_(std::move(path)),
        state_(state) {}

  // Once the workers have stopped, it adds what was still waiting.
  ~JournalFile() override;

  std::optional<config::Snapshot> Open(std::function<config::Snapshot()> whole,
                                       async::Job on_idle) override;
  void Add(RecordChanges changes, int64_t count) override;
  bool busy() const override { return last_outcome_ && (writing_ || timer_.is_set()); }

  // For a file that has been lost.
  void Rewrite();

  // Before the workers stop.
  void Close();

  const Status& last_outcome() const { return last_outcome_; }

  // For a journal that has no other copy. It also fails for as long as a damaged one lies beside
  // it.
  Status Check() const;

 private:
  std::string aside() const { return path_.string() + ".damaged"; }
  void Write();
  void EndWrite(const Status& outcome);

  async::Executor& executor_;
  Workers& workers_;
  Monitor& monitor_;
  const std::filesystem::path path_;
  StateFolder* const state_;
  std::function<config::Snapshot()> whole_;
  async::Job on_idle_;
  async::Timer timer_{executor_};

  std::optional<RecordChanges> waiting_;
  int64_t count_ = 0;
  int64_t written_count_ = 0;
  int64_t room_ = 0;  // How many more records may be added before it is written anew.
  bool writing_ = false;
  bool closed_ = false;
  Status last_outcome_;
};

}  // namespace pqkx::server
