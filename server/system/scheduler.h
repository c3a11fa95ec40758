#pragma once

#include <map>

#include "common/net/reactor.h"
#include "server/node/environment.h"
#include "server/system/fair_queue.h"

namespace pqkx::server {

// A lone caller's fast scheme runs at once on the event loop, since waking another thread would
// cost more than the scheme. When callers compete, the work spreads over every core and their
// addresses take turns; while a few addresses flood the workers, another's still runs at once. Slow
// schemes have threads of their own, so a fast one never queues behind them.
class Scheduler final : public Workers {
 public:
  using Job = async::Job;

  Scheduler(async::Executor& loop, size_t threads);

  void Run(const Source& source, const void* caller, bool slow, Job work, Job done) override;

  // Waits for the jobs. No more may be submitted.
  void Join();

 private:
  struct Lane {
    Lane(size_t threads, size_t slots);
    net::WorkerPool pool;
    FairQueue queue;
  };

  bool RunsAtOnce(const Source& source, const void* caller);

  async::Executor& loop_;
  Lane fast_;
  Lane slow_;
  size_t fast_jobs_ = 0;
  std::map<Source, size_t> fast_jobs_of_;  // None is zero.
  const void* last_caller_ = nullptr;
  async::Time last_fast_job_;
};

}  // namespace pqkx::server
