// An executor on a gRPC completion queue, for the clients of a local socket.
#pragma once

#include "common/rpc/queue.h"

namespace pqkx::rpc {

// Its clock counts time spent suspended, but its sleep does not: after a suspend, timers that have
// fallen due run at the next event.
class EventLoop final : public async::Executor, public Queue {
 public:
  EventLoop();

  // Runs the handlers that are still due. First cancel every call, or it waits for them.
  ~EventLoop() override;

  void Post(async::Job job) override { Complete(std::move(job)); }

  // Runs handlers until Stop has been called and no operation is pending. Timers do not count.
  void Run();

  // Any thread may call it. Handlers may go on starting operations, such as a last Finish.
  void Stop();

  // Waits for one operation or timer, and runs its handler.
  void RunOne();

  // Runs every handler that it can without waiting.
  void Poll();

 private:
  bool CompleteOne(gpr_timespec deadline);

  bool stopping_ = false;
};

}  // namespace pqkx::rpc
