#include "server/replica/ledger.h"

#include <algorithm>

namespace pqkx::server::replica {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestCommit = 4s;  // Then no new try starts. It outlasts an election in etcd.
constexpr auto kPauseBetweenTries = 100ms;
constexpr auto kLongestWaitForTheWatch = 1s;

// A replica writes its record about once a second, so a write is void well before the record of a
// claim goes, and cannot put a claimed key back.
constexpr int kBeatsThatAWriteOutlasts = 8;

bool PutsWatched(const Write& write) { return write.value && kWatched.Has(write.name); }

}  // namespace

Error OutOfStep() {
  return Error(
      Reason::kUnavailable,
      "this replica is cut off from etcd, or not yet in step with the others; use another, "
      "and run `pqkx status` on this one");
}

Task<Status> Ledger::Follow() {
  if (stale_) {
    watch_.reset();
    rewatch_.Cancel();
    PQKX_CO_TRY(co_await Load());
  }
  StartWatch();
  co_return Status();
}

Error Ledger::GoneBack() {
  Close();
  stale_ = true;
  revision_ = 0;
  going_back_.Tell("");
  return Error(Reason::kFailedPrecondition, "etcd has gone back to an earlier state");
}

Task<Result<Page>> Ledger::List(const Folder& folder) {
  std::string from = prefix_ + (folder / "");
  const std::string end = EndOf(from);
  Page all;
  for (bool more = true; more;) {
    Result<Page> page = co_await etcd_.List(from, end, all.revision);
    if (!page) co_return page.error();
    if (all.revision == 0) all.revision = page->revision;
    more = page->more && !page->records.empty();
    if (more) from = page->records.back().name + '\0';
    std::ranges::move(page->records, std::back_inserter(all.records));
  }
  co_return all;
}

Task<Status> Ledger::Load() {
  Result<Page> all = co_await List(kWatched);
  if (!all) co_return all.error();
  std::map<std::string, Record> loaded;
  for (Record& record : all->records) loaded[record.name] = std::move(record);

  std::vector<Record> changes;
  for (const auto& [name, held] : records_) {
    const auto found = loaded.find(prefix_ + name);
    if (found == loaded.end()) {
      changes.push_back({prefix_ + name});
    } else if (found->second.modified == held.modified && found->second.value == held.value) {
      loaded.erase(found);
    }
  }
  for (auto& [name, record] : loaded) changes.push_back(std::move(record));
  stale_ = false;
  Apply(std::move(changes), all->revision);
  changes_.Tell("");
  co_return Status();
}

void Ledger::StartWatch() {
  rewatch_.Cancel();
  const std::string from = prefix_ + (kWatched / "");
  // Not from the next: etcd can lose a deletion at the very revision to which it has compacted.
  watch_ = etcd_.Watch(from, EndOf(from), revision_, [this](auto changes) {
    if (changes) {
      std::erase_if(*changes, [this](const Record& each) { return each.modified <= revision_; });
      if (changes->empty()) return;
      const Revision last = changes->back().modified;
      return Apply(*std::move(changes), last);
    }
    if (changes.error().reason() == Reason::kAborted) return Invalidate();
    rewatch_.Set(executor_.Now() + kPauseBetweenTries, [this] {
      if (watch_) StartWatch();
    });
  });
}

void Ledger::Apply(std::vector<Record> changes, Revision revision) {
  std::vector<std::string> names;
  names.reserve(changes.size());
  for (Record& record : changes) {
    const std::string& name = names.emplace_back(record.name.erase(0, prefix_.size()));
    record.exists() ? void(records_[name] = std::move(record)) : void(records_.erase(name));
  }
  revision_ = revision;
  for (const std::string& name : names) changes_.Tell(name);
  progress_.Notify();
}

const Record* Ledger::Find(std::string_view name) const {
  const auto found = records_.find(name);
  return found == records_.end() ? nullptr : &found->second;
}

Task<Result<Outcome>> Ledger::Try(const Transaction& transaction) {
  Transaction sent = transaction;
  for (Condition& condition : sent.conditions) condition.name.insert(0, prefix_);
  for (Write& write : sent.writes) write.name.insert(0, prefix_);
  for (std::string& name : sent.reads) name.insert(0, prefix_);
  Result<Outcome> outcome = co_await etcd_.Run(sent);
  for (Record& record : outcome ? outcome->records : std::span<Record>()) {
    record.name.erase(0, prefix_.size());
  }
  co_return outcome;
}

Task<Result<size_t>> Ledger::Count(const std::string& from, const std::string& end) {
  const std::string first = prefix_ + from;
  const std::string after = prefix_ + end;
  co_return co_await etcd_.Count(first, after);
}

Transaction Ledger::Prepare(Transaction transaction, const Record* member) const {
  if (!transaction.writes.empty() &&
      std::ranges::count(transaction.reads, transaction.writes.front().name) == 0) {
    transaction.reads.push_back(transaction.writes.front().name);
  }
  if (member == nullptr) return transaction;
  transaction.conditions.push_back({member_, Condition::Kind::kCreatedAt, member->created});
  transaction.conditions.push_back(
      {member_, Condition::Kind::kVersionBelow, member->version + kBeatsThatAWriteOutlasts});
  transaction.reads.push_back(member_);
  return transaction;
}

Task<Result<Outcome>> Ledger::Commit(const Transaction& transaction, Fence fence) {
  const async::Time give_up = executor_.Now() + kLongestCommit;
  const std::string began_as = member_;
  const auto is_first_write = [&](const Record& record) {
    return !transaction.writes.empty() && record.exists() &&
           record.name == transaction.writes.front().name &&
           record.value == transaction.writes.front().value;
  };
  while (executor_.Now() < give_up && member_ == began_as && Find(member_) != nullptr) {
    const Transaction sent = Prepare(transaction, fence == Fence::kOn ? Find(member_) : nullptr);
    Result<Outcome> outcome = co_await Try(sent);
    if (!outcome && outcome.error().reason() != Reason::kUnavailable) {
      co_return Error(Reason::kUnavailable, outcome.error().message());
    }
    if (outcome && !outcome->succeeded) {
      const auto first = std::ranges::find_if(outcome->records, is_first_write);
      if (first != outcome->records.end()) *outcome = {true, first->modified, {}};
    }
    const bool fenced_out = outcome && !outcome->succeeded && fence == Fence::kOn &&
                            (!outcome->records.back().exists() ||
                             outcome->records.back().version >= sent.conditions.back().value);
    if (!outcome || fenced_out) {
      co_await Sleep(executor_, kPauseBetweenTries);
      continue;
    }
    if (outcome->succeeded && std::ranges::any_of(transaction.writes, PutsWatched)) {
      co_await CatchUp(outcome->revision);
    }
    co_return outcome;
  }
  co_return OutOfStep();
}

// A replica takes a new lease only once etcd has ended or lost the last.
std::function<bool()> Ledger::WritesHaveSettled() const {
  const Record* const member = Find(member_);
  return [this, name = member_, version = member ? member->version : 0] {
    const Record* const now = Find(member_);
    return now && now->version >= (member_ == name ? version : 0) + kBeatsThatAWriteOutlasts;
  };
}

Write Ledger::NewSyncWrite() {
  return {kSyncs / std::to_string(lease_), std::to_string(++sync_writes_), lease_};
}

void Ledger::set_lease(LeaseId lease) {
  lease_ = lease;
  member_ = kMembers / std::to_string(lease);
}

// It makes an event to wait for, since in some releases etcd's own reports of a watch's progress
// can overtake its events. Callers that come meanwhile share the next.
Task<Status> Ledger::Sync() {
  const uint64_t wanted = syncs_started_ + 1;
  const std::function<bool()> idle = [&] {
    return syncs_ended_ >= wanted || syncs_ended_ == syncs_started_;
  };
  co_await progress_.Until(idle, async::kNever);
  if (syncs_ended_ >= wanted) co_return last_sync_;

  ++syncs_started_;
  Transaction sync;
  sync.writes.push_back(NewSyncWrite());
  const Result<Outcome> outcome = co_await Commit(sync);
  last_sync_ = outcome && revision_ >= outcome->revision ? Status() : OutOfStep();
  syncs_ended_ = syncs_started_;
  progress_.Notify();
  co_return last_sync_;
}

// The watch may be on a member that has stopped without a word.
Task<bool> Ledger::CatchUp(Revision revision) {
  const std::function<bool()> there = [&] { return revision_ >= revision; };
  const Revision before = revision_;
  const std::weak_ptr<void> watch = watch_;
  const bool in_time = co_await progress_.Until(there, executor_.Now() + kLongestWaitForTheWatch);
  if (in_time || stale_) co_return in_time;
  if (revision_ == before && !watch.expired()) StartWatch();
  co_return co_await progress_.Until(there, executor_.Now() + kLongestWaitForTheWatch);
}

}  // namespace pqkx::server::replica
