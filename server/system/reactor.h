// Boost.Asio's event loop, signals and thread pool, without its headers.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace pqkx::server {

// Accepts connections and receives signals. Every callback runs on the thread that called Run.
class Reactor {
 public:
  Reactor();
  ~Reactor();

  void Run();   // Returns after Stop.
  void Stop();  // From any thread.

  // Call before Run. The handler runs as an ordinary callback, not in signal context.
  void OnSignal(int signal, std::function<void()> handler);

  // Call before Run.
  void Every(std::chrono::milliseconds interval, std::function<void()> handler);

  boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class WorkerPool {
 public:
  explicit WorkerPool(size_t threads);
  ~WorkerPool();

  void Post(std::function<void()> job);

  // Waits for the jobs posted so far. Later ones never run.
  void Join();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pqkx::server
