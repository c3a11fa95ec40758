#pragma once

#include <map>
#include <ranges>

#include "server/node/subscribers.h"
#include "server/replica/etcd.h"
#include "server/replica/names.h"
#include "server/replica/tasks.h"

namespace pqkx::server::replica {

// A host's records in etcd: a copy of the watched ones, and the way to change any. The copy is
// always that of one revision, though perhaps not the latest. Arguments must outlive the tasks.
class Ledger {
 public:
  Ledger(async::Executor& executor, Etcd& etcd) : executor_(executor), etcd_(etcd) {}

  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  const std::string& prefix() const { return prefix_; }

  // Reads it all if it has to, and watches from there. Call it again after any trouble.
  Task<Status> Follow();

  // The next Follow reads it all.
  void Invalidate() { stale_ = true; }
  bool is_stale() const { return stale_; }
  void Close() { watch_.reset(); }

  const Record* Find(std::string_view name) const;
  auto Under(const std::string& prefix, const std::string& from = "") const {
    return std::views::values(std::ranges::subrange(records_.lower_bound(prefix + from),
                                                    records_.lower_bound(EndOf(prefix))));
  }
  Revision revision() const { return revision_; }

  // Told the name of each record that has changed, and then "" if it was all read anew.
  Subscribers& changes() { return changes_; }

  // etcd has lost records, or has been restored from a backup. Those who listen still find the
  // copy as it was.
  Error GoneBack();
  Subscribers& going_back() { return going_back_; }

  // That of this replica's own record, which also names it.
  void set_lease(LeaseId lease);
  LeaseId lease() const { return lease_; }
  const std::string& member() const { return member_; }

  // A write may reach etcd long after it was given up. A fence makes it void unless this replica's
  // own record is still much as it was.
  enum class Fence { kOn, kOff };

  // One try, without a fence. Its error may name etcd's address.
  Task<Result<Outcome>> Try(const Transaction& transaction);

  // Tries for some seconds. Success is told from a try that seemed to fail by the first write,
  // whose value must be new. The copy then has what was put, unless the watch is broken.
  Task<Result<Outcome>> Commit(const Transaction& transaction, Fence fence = Fence::kOn);

  // Gives a test of whether each fenced write that has been sent so far is in the copy, or void.
  std::function<bool()> WritesHaveSettled() const;

  // All of a folder at one revision, watched or not. The names keep the host's prefix.
  Task<Result<Page>> List(const Folder& folder);

  // Of the records in [from, end), watched or not.
  Task<Result<size_t>> Count(const std::string& from, const std::string& end);

  // Until the copy has every change that was made before the call.
  Task<Status> Sync();

  // A watched write that changes nothing of substance, and whose value is new.
  Write NewSyncWrite();

  // `revision` is that of a change to a watched record.
  Task<bool> CatchUp(Revision revision);

 private:
  Task<Status> Load();
  void StartWatch();
  void Apply(std::vector<Record> changes, Revision revision);
  Transaction Prepare(Transaction transaction, const Record* member) const;

  async::Executor& executor_;
  Etcd& etcd_;
  std::string prefix_;
  LeaseId lease_ = 0;
  std::string member_;
  uint64_t sync_writes_ = 0;

  std::map<std::string, Record, std::less<>> records_;
  Revision revision_ = 0;
  bool stale_ = true;
  async::Handle watch_;
  async::Timer rewatch_{executor_};
  Subscribers changes_;
  Subscribers going_back_;
  Signal progress_{executor_};

  uint64_t syncs_started_ = 0;
  uint64_t syncs_ended_ = 0;
  Status last_sync_;
};

// Fit for any caller to read.
Error OutOfStep();

}  // namespace pqkx::server::replica
