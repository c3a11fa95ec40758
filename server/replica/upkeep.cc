#include "server/replica/upkeep.h"

#include <algorithm>

namespace pqkx::server::replica {
namespace {

constexpr std::chrono::seconds kAskAboutEtcdEvery{10};
constexpr int64_t kDefaultQuota = int64_t{2} << 30;
constexpr int64_t kLargestAdvisedQuota = int64_t{8} << 30;

// Before 3.6 etcd does not tell its quota. A database well past the default has a larger one.
int64_t QuotaOf(const EtcdInfo& info) {
  if (info.quota_bytes > 0) return info.quota_bytes;
  return info.size_bytes < kDefaultQuota / 20 * 21 ? kDefaultQuota : kLargestAdvisedQuota;
}

}  // namespace

Task<Status> Upkeep::Run(Signal& changed, std::function<bool()> serving) {
  co_await changed.Until(serving, async::kNever);
  newer_ = ledger_.revision();
  for (async::Time next_round = executor_.Now();;) {
    const Result<EtcdInfo> info = co_await etcd_.Describe();
    if (info || info.error().reason() != Reason::kUnavailable) info_ = info ? *info : EtcdInfo();
    co_await Sleep(executor_, kAskAboutEtcdEvery);

    const bool round = executor_.Now() >= next_round;
    if (!serving() || !(round || may_not_compact_)) continue;
    const Status done = co_await CompactIfDue();
    if (!done && done.error().reason() == Reason::kUnavailable) continue;
    may_not_compact_ = !done;
    if (!round) continue;
    older_ = std::exchange(newer_, ledger_.revision());
    next_round = executor_.Now() + kKeepFor;
  }
}

Task<Status> Upkeep::CompactIfDue() {
  Result<bool> due = co_await IsDue(kKeepIfAlone);
  if (!due) co_return due.error();
  if (!*due) co_return Status();
  const Result<bool> shared = co_await IsShared();
  if (!shared) co_return shared.error();
  const Revision keep = *shared ? kKeepIfShared : kKeepIfAlone;
  if (*shared) due = co_await IsDue(keep);
  if (!due) co_return due.error();
  if (!*due) co_return Status();

  const Revision first_kept = std::min(newer_, ledger_.revision() - keep);
  const Status compacted = co_await etcd_.Compact(first_kept);
  if (compacted) monitor_.Log(Monitor::Level::kDebug, "compacted etcd to revision ", first_kept);
  co_return compacted || compacted.error().reason() == Reason::kAborted ? Status() : compacted;
}

// Any user can learn how far back the history goes, by reading a name of its own as it was then.
Task<Result<bool>> Upkeep::IsDue(Revision keep) {
  const Revision old = std::min(older_, ledger_.revision() - 2 * keep);
  if (old < 1) co_return false;
  const std::string name = ledger_.prefix() + (kMembers / "");
  const std::string end = EndOf(name);
  const Result<bool> read = co_await etcd_.HasAny(name, end, old);
  if (!read && read.error().reason() != Reason::kAborted) co_return read;
  co_return static_cast<bool>(read);
}

// A user who may not look has been confined to its own names, presumably for the sake of others.
Task<Result<bool>> Upkeep::IsShared() {
  const std::string ours = "pqkx/";
  const std::string after_ours = EndOf(ours);
  const std::string edge(1, '\0');
  Result<bool> found = co_await etcd_.HasAny(edge, ours, 0);
  if (found && !*found) found = co_await etcd_.HasAny(after_ours, edge, 0);
  if (!found && found.error().reason() == Reason::kPermissionDenied) co_return true;
  co_return found;
}

void Upkeep::AddProblems(std::vector<std::string>& problems) const {
  if (may_not_compact_) {
    problems.emplace_back(
        "nobody compacts etcd, and it does not let this replica, so its history grows until it "
        "refuses to write; start each member with --auto-compaction-retention=5m");
  }
  const int64_t quota = QuotaOf(info_);
  if (info_.size_bytes < quota / 5 * 4) return;
  problems.push_back(
      "etcd's database has " + std::to_string(info_.size_bytes >> 20) + " MiB, and etcd refuses " +
      "to write at its quota, which " + (info_.quota_bytes > 0 ? "is " : "is probably ") +
      std::to_string(quota >> 20) +
      " MiB; start each member with --auto-compaction-retention=5m and run `etcdctl defrag` on "
      "it, or raise its --quota-backend-bytes");
}

}  // namespace pqkx::server::replica
