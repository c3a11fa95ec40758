#pragma once

#include <filesystem>
#include <map>

#include "server/node/environment.h"

namespace pqkx::server {

// Writes a replica's copies of shared records into its state folder, off the executor. So commands
// read them as on any host, and they outlast the loss of etcd's data.
class FileCopies {
 public:
  // `on_idle` follows the last of the changes that were waiting.
  FileCopies(const Environment& environment, async::Job on_idle)
      : workers_(environment.workers),
        executor_(environment.executor),
        on_idle_(std::move(on_idle)) {}

  // With no text it removes the file. It replaces any change of that file that is still waiting.
  void Set(const std::filesystem::path& path, std::optional<std::string> text,
           async::Job done = {});

  bool busy() const { return writing_ || !waiting_.empty(); }

  // It keeps trying.
  const Status& last_outcome() const { return last_outcome_; }

  void Close();

 private:
  struct Change {
    std::optional<std::string> text;
    async::Job done;
  };
  using Changes = std::map<std::filesystem::path, Change>;

  static Status Save(const Changes& changes);
  void StartBatch();
  void EndBatch(Changes& batch, const Status& saved);

  Workers& workers_;
  async::Executor& executor_;
  async::Job on_idle_;
  async::Timer timer_{executor_};
  Changes waiting_;
  bool writing_ = false;
  bool closed_ = false;
  Status last_outcome_;
};

}  // namespace pqkx::server
