// Runs jobs one at a time, on one thread: now, or at a time of its clock. Whatever lives on an
// executor is touched by that thread alone, and needs no lock.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/async/clock.h"

namespace pqkx::async {

using Job = std::function<void()>;

template <typename T>
using Callback = std::function<void(T)>;

// Work that is under way. Dropping the handle cancels it, and its callback then never runs.
using Handle = std::shared_ptr<void>;

// A Handle that runs `cancel` when it is dropped.
Handle OnDrop(Job cancel);

class Timer;

class Executor {
 public:
  explicit Executor(const Clock& clock) : clock_(clock) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  Time Now() const { return clock_.Now(); }

  // Runs `job` soon, and destroys it on the executor's thread. Any thread may call it.
  virtual void Post(Job job) = 0;

  // The same from the executor's own thread, and cheaper: it runs before any timer.
  void Defer(Job job) { Schedule(Time::min(), nullptr, std::move(job)); }

 protected:
  // Each runs one job, or returns false.
  bool RunDue();
  bool RunIdle();

  Time NextDue() const { return jobs_.empty() ? kNever : jobs_.begin()->first; }
  bool has_idle_work() const { return !idle_.empty(); }

  // Runs what was deferred, and cancels the timers. False if there was neither.
  bool Drain();

  // NextDue has come forward.
  virtual void OnSooner() {}

 private:
  friend class Timer;
  struct Entry {
    Timer* timer;  // Null for a deferred job.
    Job job;
  };
  using Jobs = std::multimap<Time, Entry>;

  Jobs::iterator Schedule(Time time, Timer* timer, Job job);
  Job Take(Jobs::iterator entry);

  const Clock& clock_;
  Jobs jobs_;
  std::vector<Timer*> idle_;
};

// Seldom makes a system call, so it is cheap enough for every step of a handshake.
class Timer {
 public:
  explicit Timer(Executor& executor) : executor_(executor) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier setting. `job` never runs after Cancel or the destructor, and may itself
  // set or destroy the timer.
  void Set(Time time, Job job);

  // The same, but runs `job` sooner if the executor has nothing else to do.
  void SetWhenIdle(Time latest, Job job);

  void Cancel();
  bool is_set() const { return entry_.has_value(); }

 private:
  friend class Executor;

  Executor& executor_;
  std::optional<Executor::Jobs::iterator> entry_;
};

}  // namespace pqkx::async
