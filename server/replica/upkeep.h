// Keeps etcd from filling up. By default etcd keeps every revision, and refuses all writes once
// they reach its quota.
//
// Compaction drops the history of everyone who uses that etcd. So it is done only if nobody else
// has done it, and if others keep records there, only once the history is so long that it threatens
// them too. Every replica of every host looks, and the first to compact leaves the rest nothing to
// do.
#pragma once

#include "server/node/monitor.h"
#include "server/replica/ledger.h"

namespace pqkx::server::replica {

class Upkeep {
 public:
  // The least history that stays, in time and in revisions. Compaction is due at twice as much, so
  // an etcd that keeps five minutes by itself is left alone.
  static constexpr std::chrono::minutes kKeepFor{10};
  static constexpr Revision kKeepIfAlone = 1'000;
  static constexpr Revision kKeepIfShared = 500'000;  // A heartbeat takes about 460 bytes.

  Upkeep(async::Executor& executor, Etcd& etcd, const Ledger& ledger, Monitor& monitor)
      : executor_(executor), etcd_(etcd), ledger_(ledger), monitor_(monitor) {}

  // Never ends. It starts work once `serving` holds, which `changed` announces.
  Task<Status> Run(Signal& changed, std::function<bool()> serving);

  // Empty for as long as etcd does not say, as it may to none but its role `root`.
  const EtcdInfo& info() const { return info_; }
  void AddProblems(std::vector<std::string>& problems) const;

 private:
  Task<Status> CompactIfDue();
  Task<Result<bool>> IsDue(Revision keep);
  Task<Result<bool>> IsShared();

  async::Executor& executor_;
  Etcd& etcd_;
  const Ledger& ledger_;
  Monitor& monitor_;

  // The revisions of the last two rounds. The first round finds an etcd that was never compacted.
  Revision older_ = 1;
  Revision newer_ = 0;

  EtcdInfo info_;
  bool may_not_compact_ = false;
};

}  // namespace pqkx::server::replica
