#include "server/system/scheduler.h"

#include <utility>

namespace pqkx::server {
namespace {

// Jobs from two callers that come closer together than this are competing for the loop.
constexpr auto kCompetitionGap = std::chrono::microseconds(200);

// A job holds its slot until the loop has taken its result. Else workers that outrun the loop would
// move a flood from the fair queue into the loop's own, which is not fair. This many keep a worker
// busy meanwhile.
constexpr size_t kFastSlotsForAThread = 4;

// Addresses that average this many jobs each are flooding. A crowd of peers has one each.
constexpr size_t kJobsOfAFlood = 8;

}  // namespace

Scheduler::Lane::Lane(size_t threads, size_t slots)
    : pool(threads), queue(slots, [this](Job job) { pool.Post(std::move(job)); }) {}

Scheduler::Scheduler(async::Executor& loop, size_t threads)
    : loop_(loop), fast_(threads, kFastSlotsForAThread * threads), slow_(threads, threads) {}

bool Scheduler::RunsAtOnce(const Source& source, const void* caller) {
  const bool same_caller = std::exchange(last_caller_, caller) == caller;
  if (fast_jobs_ == 0) return same_caller || loop_.Now() - last_fast_job_ > kCompetitionGap;
  return !fast_jobs_of_.contains(source) && fast_jobs_ >= kJobsOfAFlood * fast_jobs_of_.size();
}

void Scheduler::Run(const Source& source, const void* caller, bool slow, Job work, Job done) {
  if (!slow) {
    if (RunsAtOnce(source, caller)) {
      work();
      last_fast_job_ = loop_.Now();
      return done();
    }
    ++fast_jobs_;
    ++fast_jobs_of_[source];
    done = [this, source, done = std::move(done)] {
      --fast_jobs_;
      if (--fast_jobs_of_[source] == 0) fast_jobs_of_.erase(source);
      last_fast_job_ = loop_.Now();
      done();
    };
  }
  FairQueue& queue = (slow ? slow_ : fast_).queue;
  queue.Submit(source, [this, &queue, work = std::move(work), done = std::move(done)]() mutable {
    work();
    // What `done` holds must be destroyed on the loop.
    loop_.Post([&queue, done = std::exchange(done, nullptr)] {
      queue.Release();
      done();
    });
  });
}

void Scheduler::Join() {
  for (Lane* lane : {&fast_, &slow_}) {
    lane->queue.LaunchAll();
    lane->pool.Join();
  }
}

}  // namespace pqkx::server
