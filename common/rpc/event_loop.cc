#include "common/rpc/event_loop.h"

#include <grpcpp/alarm.h>

#include "common/rpc/library.h"

namespace pqkx::rpc {
namespace {

constexpr std::chrono::milliseconds kOverloadedIfLateBy{20};
constexpr unsigned kTurnsForEachLateTimer = 8;

// A poll serves one socket, and completes nothing if that held only a ping. So a single empty poll
// does not show that the loop is idle.
constexpr int kPollsBeforeIdle = 32;

}  // namespace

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

bool EventLoop::TimersAreBehind() const {
  const async::Time due = NextDue();
  const bool deferred = due == async::Time::min();
  return !deferred && due != async::kNever && due < Now() - kOverloadedIfLateBy;
}

void EventLoop::RunOne() {
  // An overloaded loop that put timers first would time out on replies that wait in its queue.
  if (TimersAreBehind() && ++turn_ % kTurnsForEachLateTimer != 0 &&
      CompleteOne(gpr_inf_past(GPR_CLOCK_MONOTONIC))) {
    return;
  }
  while (!RunDue()) {
    if (has_idle_work()) {
      for (int poll = 0; poll < kPollsBeforeIdle; ++poll) {
        if (CompleteOne(gpr_inf_past(GPR_CLOCK_MONOTONIC))) return;
      }
      RunIdle();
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
