#pragma once

#include <deque>

#include "common/async/executor.h"

namespace pqkx::server {

// Starts rotations one by one, each when the executor has nothing else to do. So a hub with
// thousands due finishes those that it has begun, and still answers its operator, however slow its
// processor is.
class Pacer {
 public:
  // The executor looks idle while replies are on their way, so their number is bounded too. One
  // that is slow to come stops counting, or a few dead peers would hold up all the rest.
  static constexpr size_t kMostRecentStarts = 64;
  static constexpr std::chrono::milliseconds kRecent{250};

  // Even a flood, which leaves no idle moment, lets a rotation start this often.
  static constexpr std::chrono::milliseconds kLongestWaitForIdle{100};

  explicit Pacer(async::Executor& executor) : executor_(executor), timer_(executor) {}

  // Keep the handle until the rotation has ended.
  async::Handle Enqueue(async::Job start);

 private:
  struct Started {
    async::Time time;
    std::weak_ptr<async::Job> job;
  };

  void ScheduleNext();
  void StartNext();

  async::Executor& executor_;
  async::Timer timer_;
  bool awaiting_idle_ = false;
  std::deque<std::weak_ptr<async::Job>> waiting_;
  std::deque<Started> recent_;
};

}  // namespace pqkx::server
