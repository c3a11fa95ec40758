#include "server/system/fair_queue.h"

#include <utility>

namespace pqkx::server {

void FairQueue::Submit(const Source& source, Job job) {
  const std::lock_guard lock(mutex_);
  if (free_slots_ > 0) {
    --free_slots_;
    return launch_(std::move(job));
  }
  std::list<Job>& jobs = waiting_[source];
  if (jobs.empty()) turns_.push_back(source);
  jobs.push_back(std::move(job));
}

void FairQueue::Release() {
  const std::lock_guard lock(mutex_);
  turns_.empty() ? void(++free_slots_) : LaunchNext();
}

void FairQueue::LaunchAll() {
  const std::lock_guard lock(mutex_);
  while (!turns_.empty()) LaunchNext();
}

void FairQueue::LaunchNext() {
  const auto turn = waiting_.find(turns_.front());
  turns_.pop_front();
  launch_(std::move(turn->second.front()));
  turn->second.pop_front();
  if (turn->second.empty()) {
    waiting_.erase(turn);
  } else {
    turns_.push_back(turn->first);
  }
}

}  // namespace pqkx::server
