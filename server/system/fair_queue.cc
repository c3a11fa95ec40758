#include "server/system/fair_queue.h"

#include <utility>

namespace pqkx::server {

void FairQueue::Submit(const Source& source, Job job) {
  {
    const std::lock_guard lock(mutex_);
    if (free_slots_ == 0) {
      std::list<Job>& jobs = waiting_[source];
      if (jobs.empty()) turns_.push_back(source);
      jobs.push_back(std::move(job));
      return;
    }
    --free_slots_;
  }
  launch_([this, job = std::move(job)]() mutable {
    for (; job; job = Next()) std::exchange(job, nullptr)();
  });
}

FairQueue::Job FairQueue::Next() {
  const std::lock_guard lock(mutex_);
  if (turns_.empty()) {
    ++free_slots_;
    return nullptr;
  }
  const auto turn = waiting_.find(turns_.front());
  turns_.pop_front();
  Job job = std::move(turn->second.front());
  turn->second.pop_front();
  if (turn->second.empty()) {
    waiting_.erase(turn);
  } else {
    turns_.push_back(turn->first);
  }
  return job;
}

}  // namespace pqkx::server
