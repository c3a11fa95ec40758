#include "common/rpc/event_loop.h"

#include <grpcpp/alarm.h>

#include "common/rpc/library.h"

namespace pqkx::rpc {

EventLoop::EventLoop() : EventLoop(std::make_unique<grpc::CompletionQueue>()) {}

EventLoop::EventLoop(std::unique_ptr<grpc::CompletionQueue> queue)
    : Executor(async::BootClock::Get()), queue_(std::move(queue)) {
  PrepareGrpcLibrary();
}

EventLoop::~EventLoop() {
  do {
    while (pending_ > 0) RunOne();
  } while (Drain());  // What a timer's job held may have started an operation.
  queue_->Shutdown();
  while (CompleteOne(gpr_inf_future(GPR_CLOCK_MONOTONIC))) continue;
}

// An alarm that is already due completes at once, without gRPC's timer thread.
void EventLoop::Post(async::Job job) {
  const auto alarm = std::make_shared<grpc::Alarm>();
  alarm->Set(queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC),
             Then([alarm, job = std::move(job)](bool) { job(); }));
}

void EventLoop::Run() {
  while (!stopping_ || pending_ > 0 || NextDue() <= Now()) RunOne();
}

void EventLoop::Stop() {
  Post([this] { stopping_ = true; });
}

void EventLoop::RunOne() {
  while (!RunDue()) {
    if (has_idle_work()) {
      if (!CompleteOne(gpr_inf_past(GPR_CLOCK_MONOTONIC))) RunIdle();
      return;
    }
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
  void* tag = nullptr;
  bool ok = false;
  if (queue_->AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
  const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
  --pending_;
  completion->Run(ok);
  return true;
}

gpr_timespec DeadlineIn(async::Duration duration) {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(std::chrono::nanoseconds(duration).count(), GPR_TIMESPAN));
}

}  // namespace pqkx::rpc
