// A gRPC completion queue that runs a function when an operation completes.
//
//   stream.Read(&request, loop.Then([self = shared_from_this()](bool ok) { self->OnRead(ok); }));
//
// One thread runs a loop. Whatever lives on that loop is touched by that thread alone.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

namespace pqkx::rpc {

using Clock = std::chrono::steady_clock;

class Timer;

class EventLoop {
 public:
  // Runs a task on another thread. It must run every task that it is given.
  using Executor = std::function<void(std::function<void()>)>;

  EventLoop();
  // For a server: takes the result of ServerBuilder::AddCompletionQueue.
  explicit EventLoop(std::unique_ptr<grpc::CompletionQueue> queue);

  // Runs the handlers that are still due. First shut the server down and cancel every call, or it
  // waits for them.
  ~EventLoop();

  grpc::CompletionQueue* queue() const { return queue_.get(); }

  // The tag for exactly one operation on queue(). `handler(ok)` runs once, and is then destroyed,
  // so what it captures lives as long as the operation.
  template <typename Handler>
  void* Then(Handler handler) {
    ++pending_;
    return static_cast<Completion*>(new CompletionOf<Handler>(std::move(handler)));
  }

  // Runs `task` on the loop, soon, and destroys it there. Any thread may call it.
  void Post(std::function<void()> task);

  // Runs `work` on `executor`, and then `then` on the loop, where both are destroyed. It counts as
  // a pending operation throughout.
  void Offload(const Executor& executor, std::function<void()> work, std::function<void()> then);

  // Runs handlers until Stop has been called and no operation is pending. Timers do not count.
  void Run();

  // Any thread may call it. Handlers may go on starting operations, such as a last Finish.
  void Stop();

  // Waits for one operation or timer, and runs its handler.
  void RunOne();

  // Runs every handler that it can without waiting.
  void Poll();

 private:
  friend class Timer;
  using Timers = std::multimap<Clock::time_point, Timer*>;

  struct Completion {
    virtual ~Completion() = default;
    virtual void Run(bool ok) = 0;
  };

  template <typename Handler>
  struct CompletionOf final : Completion {
    explicit CompletionOf(Handler&& moved) : handler(std::move(moved)) {}
    void Run(bool ok) override { handler(ok); }
    Handler handler;
  };

  bool FireTimer();
  bool CompleteOne(gpr_timespec deadline);
  void Wake(grpc::Alarm& alarm, void* tag);

  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::atomic<size_t> pending_ = 0;
  bool stopping_ = false;
  Timers timers_;
};

// Runs a function on a loop at a time of the monotonic clock. It makes no call into gRPC, so it is
// cheap enough to set at every step of a handshake, and a step of the wall clock leaves it alone.
class Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier setting. `expired` never runs after Cancel or the destructor, and may
  // itself set or destroy the timer. Clock::time_point::max() is never.
  void Set(Clock::time_point deadline, std::function<void()> expired);
  void Cancel();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::optional<EventLoop::Timers::iterator> entry_;
  std::function<void()> expired_;
};

// `duration` from now, without overflow. The second is for ClientContext::set_deadline.
Clock::time_point TimeIn(Clock::duration duration);
gpr_timespec DeadlineIn(Clock::duration duration);

}  // namespace pqkx::rpc
