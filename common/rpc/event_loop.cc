#include "common/rpc/event_loop.h"

namespace pqkx::rpc {

EventLoop::EventLoop()
    : Executor(async::BootClock::Get()), Queue(std::make_unique<grpc::CompletionQueue>()) {}

EventLoop::~EventLoop() {
  do {
    while (has_pending()) RunOne();
  } while (Drain());  // What a timer's job held may have started an operation.
}

void EventLoop::Run() {
  while (!stopping_ || has_pending() || NextDue() <= Now()) RunOne();
}

void EventLoop::Stop() {
  Post([this] { stopping_ = true; });
}

void EventLoop::RunOne() {
  while (!RunDue()) {
    if (CompleteOne(NextDue() == async::kNever ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                               : DeadlineIn(NextDue() - Now()))) {
      return;
    }
  }
}

void EventLoop::Poll() {
  while (RunDue() || CompleteOne(gpr_inf_past(GPR_CLOCK_MONOTONIC))) continue;
}

bool EventLoop::CompleteOne(gpr_timespec deadline) {
  const async::Job handler = Next(deadline);
  if (handler) handler();
  return handler != nullptr;
}

}  // namespace pqkx::rpc
