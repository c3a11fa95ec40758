#include "server/node/pacer.h"

namespace pqkx::server {

async::Handle Pacer::Enqueue(async::Job start) {
  auto job = std::make_shared<async::Job>(std::move(start));
  waiting_.push_back(job);
  ScheduleNext();
  return async::OnDrop([this, job = std::move(job)]() mutable {
    job.reset();
    ScheduleNext();
  });
}

void Pacer::ScheduleNext() {
  if (awaiting_idle_ || waiting_.empty()) return;
  const async::Time now = executor_.Now();
  std::erase_if(recent_, [&](const Started& started) {
    return started.job.expired() || now >= started.time + kRecent;
  });
  if (recent_.size() >= kMostRecentStarts) {
    return timer_.Set(recent_.front().time + kRecent, [this] { ScheduleNext(); });
  }
  awaiting_idle_ = true;
  timer_.SetWhenIdle(now + kLongestWaitForIdle, [this] { StartNext(); });
}

void Pacer::StartNext() {
  awaiting_idle_ = false;
  const std::shared_ptr<async::Job> job = waiting_.front().lock();
  waiting_.pop_front();
  if (job) {
    recent_.push_back({executor_.Now(), job});
    (*job)();
  }
  ScheduleNext();
}

}  // namespace pqkx::server
