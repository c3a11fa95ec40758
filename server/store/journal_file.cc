#include "server/store/journal_file.h"

#include <unistd.h>

#include <utility>

#include "common/config/record_files.h"
#include "pqkx/config/files.h"

namespace pqkx::server {
namespace {

constexpr int64_t kLeastRoomInAJournal = 1000;
constexpr auto kPauseAfterAFailedWrite = std::chrono::seconds(5);

Status WriteWholeJournal(const std::filesystem::path& path, const config::Snapshot& whole,
                         StateFolder* state) {
  const std::string entry =
      config::JournalEntry({whole.records.begin(), whole.records.end()}, 0, whole.count);
  PQKX_TRY(state ? state->Make(path.parent_path()) : config::MakeFolder(path.parent_path()));
  return config::WriteFile(path, AsBytes(entry), {.mode = 0644, .replace = true});
}

}  // namespace

JournalFile::~JournalFile() {
  if (!waiting_ || !last_outcome_) return;
  (void)config::AppendToJournal(path_, config::JournalEntry(*waiting_, written_count_, count_));
}

std::optional<config::Snapshot> JournalFile::Open(std::function<config::Snapshot()> whole,
                                                  async::Job on_idle) {
  whole_ = std::move(whole);
  on_idle_ = std::move(on_idle);
  Result<config::Snapshot> saved = config::LoadJournal(path_);
  if (saved) {
    count_ = written_count_ = saved->count;
    return *std::move(saved);
  }
  if (saved.error().reason() != Reason::kNotFound) {
    monitor_.Log(Monitor::Level::kWarning, saved.error().message(),
                 config::RenameFile(path_, aside()) ? "; it is now " + aside() : "");
  }
  return std::nullopt;
}

Status JournalFile::Check() const {
  PQKX_TRY(last_outcome_);
  if (access(path_.c_str(), R_OK) != 0 && config::MayExist(path_)) {
    return Error(Reason::kFailedPrecondition, "cannot read ", path_.string(), "; check its mode");
  }
  if (!config::MayExist(aside())) return {};
  return Error(Reason::kFailedPrecondition,
               "it could not be read, and has started afresh; see that `pqkx peer list` has no "
               "peer that it should not, and then delete ",
               aside());
}

void JournalFile::Add(RecordChanges changes, int64_t count) {
  if (waiting_) {
    for (auto& [name, text] : changes) (*waiting_)[name] = std::move(text);
  } else {
    waiting_ = std::move(changes);
  }
  count_ = count;
  if (!closed_ && !writing_ && !timer_.is_set()) timer_.Set(executor_.Now(), [this] { Write(); });
}

void JournalFile::Rewrite() {
  room_ = 0;
  Add({}, count_);
}

void JournalFile::Close() {
  closed_ = true;
  if (timer_.is_set()) Write();
  timer_.Cancel();
}

void JournalFile::Write() {
  const auto outcome = std::make_shared<Status>();
  RecordChanges changes = *std::exchange(waiting_, std::nullopt);
  const int64_t from = std::exchange(written_count_, count_);
  async::Job work;
  room_ -= std::ssize(changes) + 1;
  if (room_ < 0) {
    const auto whole = std::make_shared<config::Snapshot>(whole_());
    room_ = std::max<int64_t>(std::ssize(whole->records), kLeastRoomInAJournal);
    work = [this, outcome, whole] { *outcome = WriteWholeJournal(path_, *whole, state_); };
  } else {
    work = [this, outcome, entry = config::JournalEntry(changes, from, count_)] {
      *outcome = config::AppendToJournal(path_, entry);
    };
  }
  writing_ = true;
  workers_.Run("local", this, /*slow=*/true, std::move(work),
               [this, outcome] { EndWrite(*outcome); });
}

void JournalFile::EndWrite(const Status& outcome) {
  writing_ = false;
  if (closed_) return;
  if (!outcome && outcome.error().reason() == Reason::kNotFound && last_outcome_) return Rewrite();
  if (!outcome && last_outcome_) monitor_.Log(Monitor::Level::kWarning, outcome.error().message());
  last_outcome_ = outcome;
  if (!outcome) {
    timer_.Set(executor_.Now() + kPauseAfterAFailedWrite, [this] { Write(); });
    Rewrite();
  } else if (waiting_) {
    Write();
  }
  if (!busy()) on_idle_();
}

}  // namespace pqkx::server
