#include "server/system/scheduler.h"

#include <utility>

namespace pqkx::server {
namespace {

// Jobs from two callers that come closer together than this are competing for the loop.
constexpr auto kCompetitionGap = std::chrono::microseconds(200);

}  // namespace

Scheduler::Lane::Lane(size_t threads)
    : pool(threads), queue(threads, [this](Job job) { pool.Post(std::move(job)); }) {}

Scheduler::Scheduler(async::Executor& loop, size_t threads)
    : loop_(loop), fast_(threads), slow_(threads) {}

void Scheduler::Run(const Source& source, const void* caller, bool slow, Job work, Job done) {
  if (!slow) {
    const bool same_caller = std::exchange(last_caller_, caller) == caller;
    if (fast_jobs_ == 0 && (same_caller || loop_.Now() - last_fast_job_ > kCompetitionGap)) {
      work();
      last_fast_job_ = loop_.Now();
      return done();
    }
    ++fast_jobs_;
    done = [this, done = std::move(done)] {
      --fast_jobs_;
      last_fast_job_ = loop_.Now();
      done();
    };
  }
  (slow ? slow_ : fast_)
      .queue.Submit(source, [this, work = std::move(work), done = std::move(done)]() mutable {
        work();
        loop_.Post(std::exchange(done, nullptr));  // What it holds must be destroyed on the loop.
      });
}

void Scheduler::Join() {
  fast_.pool.Join();
  slow_.pool.Join();
}

}  // namespace pqkx::server
