#include "common/async/executor.h"

#include <utility>

namespace pqkx::async {

Handle OnDrop(Job cancel) {
  return {new Job(std::move(cancel)), [](const Job* job) {
            (*job)();
            delete job;
          }};
}

Executor::Jobs::iterator Executor::Schedule(Time time, Timer* timer, Job job) {
  const auto entry = jobs_.emplace(time, Entry{timer, std::move(job)});
  if (entry == jobs_.begin()) OnSooner();
  return entry;
}

// The job is handed over, not destroyed here: it may be what keeps its timer's owner alive.
Job Executor::Take(Jobs::iterator entry) {
  auto [timer, job] = std::move(entry->second);
  jobs_.erase(entry);
  if (timer != nullptr) {
    timer->entry_.reset();
    std::erase(idle_, timer);
  }
  return std::move(job);
}

bool Executor::RunDue() {
  if (jobs_.empty() || NextDue() > Now()) return false;
  Take(jobs_.begin())();
  return true;
}

bool Executor::RunIdle() {
  if (idle_.empty()) return false;
  Take (*idle_.front()->entry_)();
  return true;
}

bool Executor::Drain() {
  const bool any = !jobs_.empty();
  while (!jobs_.empty()) {
    const bool deferred = jobs_.begin()->second.timer == nullptr;
    const Job job = Take(jobs_.begin());
    if (deferred) job();
  }
  return any;
}

void Timer::Set(Time time, Job job) {
  const Job replaced = entry_ ? executor_.Take(*entry_) : nullptr;
  entry_ = executor_.Schedule(time, this, std::move(job));
}

void Timer::SetWhenIdle(Time latest, Job job) {
  Set(latest, std::move(job));
  executor_.idle_.push_back(this);
}

void Timer::Cancel() {
  if (entry_) executor_.Take(*entry_);
}

}  // namespace pqkx::async
