#include "common/rpc/event_loop.h"

#include "common/rpc/channel.h"

namespace pqkx::rpc {

EventLoop::EventLoop() : EventLoop(std::make_unique<grpc::CompletionQueue>()) {}

EventLoop::EventLoop(std::unique_ptr<grpc::CompletionQueue> queue) : queue_(std::move(queue)) {
  PrepareGrpcLibrary();
}

EventLoop::~EventLoop() {
  do {
    while (pending_ > 0) RunOne();
    while (!timers_.empty()) timers_.begin()->second->Cancel();
  } while (pending_ > 0);  // What a timer's function held may have started an operation.
  queue_->Shutdown();
  while (CompleteOne(gpr_inf_future(GPR_CLOCK_MONOTONIC))) continue;
}

void EventLoop::Post(std::function<void()> task) {
  const auto alarm = std::make_shared<grpc::Alarm>();
  Wake(*alarm, Then([alarm, task = std::move(task)](bool) { task(); }));
}

void EventLoop::Offload(const Executor& executor, std::function<void()> work,
                        std::function<void()> then) {
  const auto alarm = std::make_shared<grpc::Alarm>();
  auto owned = std::make_unique<std::function<void()>>(std::move(work));
  const auto* borrowed = owned.get();
  void* tag = Then([alarm, owned = std::move(owned), then = std::move(then)](bool) { then(); });
  executor([this, alarm, borrowed, tag] {
    (*borrowed)();
    Wake(*alarm, tag);
  });
}

// An alarm that is already due completes at once, without gRPC's timer thread.
void EventLoop::Wake(grpc::Alarm& alarm, void* tag) {
  alarm.Set(queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), tag);
}

void EventLoop::Run() {
  while (!stopping_ || pending_ > 0) RunOne();
}

void EventLoop::Stop() {
  Post([this] { stopping_ = true; });
}

void EventLoop::RunOne() {
  while (!FireTimer()) {
    if (CompleteOne(timers_.empty() ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                    : DeadlineIn(timers_.begin()->first - Clock::now()))) {
      return;
    }
  }
}

void EventLoop::Poll() {
  while (FireTimer() || CompleteOne(gpr_inf_past(GPR_CLOCK_MONOTONIC))) continue;
}

bool EventLoop::FireTimer() {
  if (timers_.empty() || timers_.begin()->first > Clock::now()) return false;
  Timer& timer = *timers_.begin()->second;
  const auto expired = std::exchange(timer.expired_, nullptr);
  timer.Cancel();
  expired();
  return true;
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

void Timer::Set(Clock::time_point deadline, std::function<void()> expired) {
  if (entry_) loop_.timers_.erase(*entry_);
  entry_ = loop_.timers_.emplace(deadline, this);
  expired_.swap(expired);
}

void Timer::Cancel() {
  if (entry_) loop_.timers_.erase(*std::exchange(entry_, std::nullopt));
  // Last, because the function may be what keeps this timer's owner alive.
  const auto dropped = std::exchange(expired_, nullptr);
}

Clock::time_point TimeIn(Clock::duration duration) {
  const Clock::time_point now = Clock::now();
  return now + std::min(duration, Clock::time_point::max() - now);
}

gpr_timespec DeadlineIn(Clock::duration duration) {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(std::chrono::nanoseconds(duration).count(), GPR_TIMESPAN));
}

}  // namespace pqkx::rpc
