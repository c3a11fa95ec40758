#include "server/store/file_copies.h"

#include <utility>

#include "pqkx/config/files.h"

namespace pqkx::server {

void FileCopies::Set(const std::filesystem::path& path, std::optional<std::string> text,
                     async::Job done) {
  if (closed_) return;
  waiting_[path] = {std::move(text), std::move(done)};
  if (!writing_ && !timer_.is_set()) timer_.Set(executor_.Now(), [this] { StartBatch(); });
}

void FileCopies::Close() {
  closed_ = true;
  timer_.Cancel();
}

Status FileCopies::Save(const Changes& changes) {
  std::map<std::filesystem::path, std::vector<config::FileToWrite>> by_folder;
  for (const auto& [path, change] : changes) {
    if (change.text) {
      by_folder[path.parent_path()].push_back({path, *change.text});
    } else if (Status removed = config::RemoveFile(path); !removed && config::MayExist(path)) {
      return removed;
    }
  }
  for (const auto& [folder, files] : by_folder) {
    PQKX_TRY(config::MakeFolder(folder));
    PQKX_TRY(config::WriteFiles(files, {.mode = 0644, .replace = true}));
  }
  return {};
}

void FileCopies::StartBatch() {
  constexpr size_t kMostInABatch = 500;  // Each is then read on the executor.
  const auto batch = std::make_shared<Changes>();
  while (!waiting_.empty() && batch->size() < kMostInABatch) {
    batch->insert(waiting_.extract(waiting_.begin()));
  }
  const auto saved = std::make_shared<Status>();
  writing_ = true;
  workers_.Run(
      "local", this, /*slow=*/true, [batch, saved] { *saved = Save(*batch); },
      [this, batch, saved] { EndBatch(*batch, *saved); });
}

void FileCopies::EndBatch(Changes& batch, const Status& saved) {
  if (closed_) return;
  last_outcome_ = saved;
  if (!saved) waiting_.merge(batch);
  for (const auto& [path, change] : batch) {
    if (saved && change.done) change.done();
  }
  writing_ = false;
  if (waiting_.empty()) return on_idle_();
  timer_.Set(executor_.Now() + std::chrono::seconds(saved ? 0 : 1), [this] { StartBatch(); });
}

}  // namespace pqkx::server
