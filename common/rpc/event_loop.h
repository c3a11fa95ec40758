// An executor on a gRPC completion queue, which runs a function when an operation completes.
//
//   stream.Read(&request, loop.Then([self = shared_from_this()](bool ok) { self->OnRead(ok); }));
#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
#include <memory>
#include <utility>

#include "common/async/executor.h"

namespace pqkx::rpc {

// Its clock counts time spent suspended, but its sleep does not: after a suspend, timers that have
// fallen due run at the next event.
class EventLoop : public async::Executor {
 public:
  EventLoop();
  // For a server: takes the result of ServerBuilder::AddCompletionQueue.
  explicit EventLoop(std::unique_ptr<grpc::CompletionQueue> queue);

  // Runs the handlers that are still due. First shut the server down and cancel every call, or it
  // waits for them.
  ~EventLoop() override;

  grpc::CompletionQueue* queue() const { return queue_.get(); }

  // The tag for exactly one operation on queue(). `handler(ok)` runs once, and is then destroyed,
  // so what it captures lives as long as the operation.
  template <typename Handler>
  void* Then(Handler handler) {
    ++pending_;
    return static_cast<Completion*>(new CompletionOf<Handler>(std::move(handler)));
  }

  void Post(async::Job job) override;

  // Runs handlers until Stop has been called and no operation is pending. Timers do not count.
  void Run();

  // Any thread may call it. Handlers may go on starting operations, such as a last Finish.
  void Stop();

  // Waits for one operation or timer, and runs its handler.
  void RunOne();

  // Runs every handler that it can without waiting.
  void Poll();

 private:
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

  bool CompleteOne(gpr_timespec deadline);
  bool TimersAreBehind() const;

  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::atomic<size_t> pending_ = 0;
  bool stopping_ = false;
  unsigned turn_ = 0;
};

// `duration` from now, for ClientContext::set_deadline.
gpr_timespec DeadlineIn(async::Duration duration);

}  // namespace pqkx::rpc
