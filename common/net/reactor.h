// Boost.Asio's event loop, without its headers. It waits for what a gRPC completion queue cannot:
// signals, and descriptors of our own. An async::Timer on it counts time spent suspended.
#pragma once

#include <memory>

#include "common/async/executor.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace pqkx::net {

// Every job and handler runs on the thread that called Run. Post and Stop are for any thread; the
// rest are for that one, or for before Run.
class Reactor final : public async::Executor {
 public:
  Reactor();
  ~Reactor() override;

  void Run();  // Returns after Stop.
  void Stop();
  void Post(async::Job job) override;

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
  void RunTimers();

  std::unique_ptr<State> state_;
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
