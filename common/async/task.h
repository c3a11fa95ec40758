// Coroutines on an executor. Destroying a Task cancels it: its locals go, and it never resumes.
//
//   Task<Status> Call::Exchange() {
//     PQKX_CO_TRY(co_await Connect());
//     co_await wakeup_.Until(deadline);
//     co_return Status();
//   }
//
// GCC 12 can destroy a temporary twice if it shares an expression with co_await, so pass named
// values, and keep co_await out of conditions.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "common/async/executor.h"

// PQKX_TRY, for a Status in a coroutine.
#define PQKX_CO_TRY(...)                             \
  do {                                               \
    const ::pqkx::Status pqkx_tried = (__VA_ARGS__); \
    if (!pqkx_tried) co_return pqkx_tried;           \
  } while (false)

namespace pqkx::async {

// It starts when it is awaited, or at Start.
template <typename T>
class [[nodiscard]] Task {
 public:
  struct Promise;
  using promise_type = Promise;
  using Frame = std::coroutine_handle<Promise>;

  struct Promise {
    struct ReturnToCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(Frame frame) noexcept {
        const Promise& promise = frame.promise();
        if (promise.caller) return promise.caller;
        if (promise.thrown) std::rethrow_exception(promise.thrown);  // Ends in std::terminate.
        return std::noop_coroutine();
      }
    };

    Task get_return_object() { return Task(Frame::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ReturnToCaller final_suspend() noexcept { return {}; }
    void return_value(T returned) { value.emplace(std::move(returned)); }
    void unhandled_exception() { thrown = std::current_exception(); }

    std::coroutine_handle<> caller;
    std::optional<T> value;
    std::exception_ptr thrown;
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  // Runs until the first wait. Nothing receives the result, and an exception ends the program.
  void Start() { frame_.resume(); }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    frame_.promise().caller = caller;
    return frame_;
  }
  T await_resume() {
    if (frame_.promise().thrown) std::rethrow_exception(frame_.promise().thrown);
    return *std::move(frame_.promise().value);
  }

 private:
  explicit Task(Frame frame) : frame_(frame) {}

  Frame frame_;
};

// What one coroutine sleeps on. It resumes from the executor, never inside Notify, so a callback
// that calls Notify need not fear what the coroutine does next. Destroy it with that coroutine.
class Wakeup {
 public:
  explicit Wakeup(Executor& executor) : timer_(executor) {}

  auto Until(Time deadline) {
    struct Sleep : std::suspend_always {
      void await_suspend(std::coroutine_handle<> sleeper) {
        wakeup->sleeper_ = sleeper;
        wakeup->WakeAt(deadline);
      }
      Wakeup* wakeup;
      Time deadline;
    };
    return Sleep{{}, this, deadline};
  }

  // Does nothing if nobody sleeps.
  void Notify() {
    if (timer_.is_set()) WakeAt(Time::min());
  }

  void Cancel() { timer_.Cancel(); }

 private:
  void WakeAt(Time time) { timer_.Set(time, sleeper_); }

  Timer timer_;
  std::coroutine_handle<> sleeper_;
};

}  // namespace pqkx::async
