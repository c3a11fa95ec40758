// Boost.Asio's event loop, without its headers. An async::Timer on it counts time spent suspended.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "common/async/executor.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace pqkx::net {

// Jobs and handlers run one at a time: on the thread that called Run, or on one that calls TryTurn.
// Post, Stop and TryTurn are for any thread; the rest are for a job, or for before Run.
class Reactor : public async::Executor {
 public:
  Reactor();
  ~Reactor() override;

  void Run();  // Returns after Stop.
  void Stop();
  void Post(async::Job job) override;

  // Waits for one event, and runs its handler.
  void RunOne();

  // Runs every handler that it can without waiting.
  void Poll();

  // Runs `job` and all that it defers. A handler that is given to Asio itself starts with this.
  void Turn(const async::Job& job);

  // The same on the caller's thread, which saves waking the reactor's. False if that is at work.
  bool TryTurn(const async::Job& job);

  // The handler runs as an ordinary job, not in signal context.
  void OnSignal(int signal, async::Job handler);

  // Runs `handler` whenever `fd` is readable, until the handle is dropped. `fd` stays the caller's.
  [[nodiscard]] async::Handle OnReadable(int fd, async::Job handler);

  // The same, but only the next time.
  [[nodiscard]] async::Handle OnceReadable(int fd, async::Job handler);

  // Runs `handler` after the wall clock has been set, or the machine has woken from suspend.
  void OnClockJump(async::Job handler);

  boost::asio::io_context& context();

 private:
  struct State;

  void OnSooner() override;
  void RunTurn(const async::Job& job);
  void AwaitTimers();
  void Tick();

  std::unique_ptr<State> state_;
  std::mutex turn_;
  std::atomic<bool> turn_is_wanted_ = false;
  bool in_turn_ = false;
  std::atomic<bool> tick_is_posted_ = false;
  int quiet_ticks_ = 0;  // Since the last turn that had other work.
  async::Time alarm_ = async::kNever;
};

class WorkerPool {
 public:
  explicit WorkerPool(size_t threads);
  ~WorkerPool();

  void Post(async::Job job);

  // Waits for the jobs posted so far. Later ones never run.
  void Join();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pqkx::net
