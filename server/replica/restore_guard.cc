#include "server/replica/restore_guard.h"

#include <algorithm>
#include <charconv>

namespace pqkx::server::replica {
namespace {

constexpr std::string_view kLastBeatNote = "last heartbeat";

// A replica that is away for longer takes etcd for restored. No key may be asked to last so long.
constexpr std::chrono::days kHeartbeatIsKeptFor{400};

// A backup that has none of them, nor this process's own record, is purged by sealing key alone.
constexpr size_t kMostEarlierProcesses = 128;

LeaseId ProcessOf(const Record& beat) {
  LeaseId lease = 0;
  std::from_chars(&beat.name[beat.name.rfind('/') + 1], beat.name.data() + beat.name.size(), lease);
  return lease;
}

}  // namespace

RestoreGuard::RestoreGuard(const async::Executor& executor, Ledger& ledger, Leases& leases,
                           Notes* notes)
    : executor_(executor), ledger_(ledger), leases_(leases), notes_(notes) {
  const ByteView note = notes ? notes->FindNote(kLastBeatNote) : ByteView();
  if (records::LastBeat last; !note.empty() && last.ParseFromArray(note.data(), note.size())) {
    earlier_ = {last.earlier().begin(), last.earlier().end()};
    last_process_ = std::move(last);
  }
}

Task<Status> RestoreGuard::Check() {
  if (record_.empty()) record_ = kLastHeartbeats / std::to_string(ledger_.lease());
  if (const std::optional<records::LastBeat> last = last_process_) {
    const Result<Outcome> found = co_await Read(last->name());
    if (!found) co_return found.error();
    PQKX_CO_TRY(CheckHas(found->records.front(), last->revision()));
  }
  const Result<Outcome> found = co_await Read(record_);
  if (!found) co_return found.error();
  PQKX_CO_TRY(CheckHas(found->records.front(), last_beat_));
  last_beat_ = found->records.front().modified;
  co_return Status();
}

Status RestoreGuard::CheckHas(const Record& beat, Revision last) {
  if (beat.modified >= last) return {};
  beat_in_backup_ = beat.modified;
  return ledger_.GoneBack();
}

Task<Result<bool>> RestoreGuard::IsQuiet() {
  const Result<Outcome> found = co_await Read(record_);
  if (!found) co_return found.error();
  co_return found->records.front().modified == last_beat_ && found->revision <= ledger_.revision();
}

Task<Status> RestoreGuard::AddTo(Transaction& beat) {
  if (last_beat_ == 0) {
    Result<Page> beats = co_await ledger_.List(kLastHeartbeats);
    if (!beats) co_return beats.error();
    std::ranges::sort(beats->records, std::greater(), &Record::created);
    earlier_.clear();
    for (const Record& earlier : beats->records) {
      if (earlier_.size() < kMostEarlierProcesses) earlier_.insert(ProcessOf(earlier));
    }
  }
  const Result<LeaseId> kept = co_await leases_.Covering(executor_.Now() + kHeartbeatIsKeptFor);
  if (!kept) co_return kept.error();
  beat.conditions.push_back({record_, Condition::Kind::kModifiedAt, last_beat_});
  beat.writes.push_back({record_, "", *kept});
  co_return Status();
}

// Nothing waits for the note, and the next beat makes up for one that is skipped or fails.
void RestoreGuard::Beaten(Revision revision) {
  last_beat_ = revision;
  last_process_.reset();
  if (notes_ == nullptr || !writing_.expired()) return;
  records::LastBeat last;
  last.set_name(record_);
  last.set_revision(revision);
  last.mutable_earlier()->Add(earlier_.begin(), earlier_.end());
  const async::Handle write = std::make_shared<char>();
  writing_ = write;
  notes_->KeepNote(std::string(kLastBeatNote), SecretBytes(AsBytes(last.SerializeAsString())),
                   [write](const Status& /*written*/) {});
}

void RestoreGuard::StartAfresh(std::set<SealingId> keys_from_before) {
  record_.clear();
  last_beat_ = 0;
  last_process_.reset();
  to_purge_.merge(keys_from_before);
}

Revision RestoreGuard::FirstAfterRestore(const Page& beats) const {
  Revision in_backup = *beat_in_backup_;
  for (const Record& beat : beats.records) {
    if (earlier_.contains(ProcessOf(beat))) in_backup = std::max(in_backup, beat.created);
  }
  Revision first = beats.revision + 1;
  for (const Record& beat : beats.records) {
    if (beat.created > in_backup) first = std::min(first, beat.created);
  }
  return first;
}

// It ends before the next beat, so a process that dies meanwhile leaves the next one the same task.
Task<Status> RestoreGuard::Purge() {
  if (!beat_in_backup_) co_return Status();
  const Result<Page> beats = co_await ledger_.List(kLastHeartbeats);
  if (!beats) co_return beats.error();
  const Revision first_kept = FirstAfterRestore(*beats);
  std::vector<Transaction> batches;
  for (const Record& record : ledger_.Under(kSealed / "")) {
    if (record.modified >= first_kept && !to_purge_.contains(KeyRing::IdOf(record))) continue;
    if (batches.empty() || batches.back().writes.size() == kMostInATransaction) {
      batches.emplace_back();
    }
    batches.back().conditions.push_back(Condition::Unchanged(record.name, &record));
    batches.back().writes.push_back({record.name});
  }
  for (const Transaction& batch : batches) {
    const Result<Outcome> outcome = co_await ledger_.Try(batch);
    if (!outcome) co_return outcome.error();
    if (!outcome->succeeded) {
      co_return Error(Reason::kUnavailable, "it is deleting the keys that came from a backup");
    }
  }
  to_purge_.clear();
  beat_in_backup_.reset();
  co_return Status();
}

Task<Result<Outcome>> RestoreGuard::Read(const std::string& name) {
  Transaction read;
  read.reads.push_back(name);
  co_return co_await ledger_.Try(read);
}

}  // namespace pqkx::server::replica
