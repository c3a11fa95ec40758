#include "common/net/reactor.h"

#include <fcntl.h>
#include <sys/timerfd.h>

#include <limits>
#include <list>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>

#include "common/net/socket.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::net {
namespace {

int Opened(int fd) {
  if (fd < 0) throw std::system_error(errno, std::generic_category(), "cannot wait for events");
  return fd;
}

// Asio may poll the descriptors just before the first tick, and run their handlers just after it.
constexpr int kQuietTicksBeforeIdle = 2;

void AwaitSignals(Reactor& reactor, boost::asio::signal_set& signals, async::Job handler) {
  signals.async_wait([&, handler = std::move(handler)](auto cancelled, int /*signal*/) {
    if (cancelled) return;
    AwaitSignals(reactor, signals, handler);
    reactor.Turn(handler);
  });
}

struct ReadWatch {
  // Asio closes the descriptor that it watches, so it is given a duplicate.
  ReadWatch(Reactor& reactor, int fd, async::Job job)
      : duplicate(reactor, Opened(fcntl(fd, F_DUPFD_CLOEXEC, 0))), handler(std::move(job)) {}

  Socket duplicate;
  async::Job handler;
};

std::shared_ptr<ReadWatch> AwaitReadable(std::shared_ptr<ReadWatch> watch, bool repeat) {
  watch->duplicate.AwaitReadable([weak = std::weak_ptr(watch), repeat] {
    const auto alive = weak.lock();  // The handler may drop the handle.
    alive->handler();
    if (repeat) AwaitReadable(alive, repeat);
  });
  return watch;
}

// Setting a timer also makes it unreadable again.
void SetTimer(int timer, int flags, std::chrono::nanoseconds time) {
  const std::chrono::seconds latest(std::numeric_limits<time_t>::max());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const itimerspec when{.it_value = {static_cast<time_t>(std::min(seconds, latest).count()),
                                     static_cast<long>((time - seconds).count())}};
  timerfd_settime(timer, TFD_TIMER_ABSTIME | flags, &when, nullptr);
}

}  // namespace

struct Reactor::State {
  boost::asio::io_context context;
  std::list<boost::asio::signal_set> signals;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> stay{
      context.get_executor()};
  std::optional<Socket> alarm;
  std::list<async::Handle> watches;
};

Reactor::Reactor() : Executor(async::BootClock::Get()), state_(std::make_unique<State>()) {
  state_->alarm.emplace(*this, Opened(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK)));
}

Reactor::~Reactor() {
  in_turn_ = true;  // So that no timer is awaited any more.
  Drain();
}

void Reactor::Run() { state_->context.run(); }
void Reactor::RunOne() { state_->context.run_one(); }
void Reactor::Poll() { state_->context.poll(); }
void Reactor::Stop() { state_->context.stop(); }

void Reactor::Post(async::Job job) {
  boost::asio::post(state_->context, [this, job = std::move(job)]() mutable {
    Turn([&job] { std::exchange(job, nullptr)(); });  // What it holds goes within the turn.
  });
}

void Reactor::Turn(const async::Job& job) {
  turn_is_wanted_ = true;
  const std::lock_guard lock(turn_);
  turn_is_wanted_ = false;
  RunTurn(job);
}

bool Reactor::TryTurn(const async::Job& job) {
  if (turn_is_wanted_) return false;
  const std::unique_lock lock(turn_, std::try_to_lock);
  if (lock) RunTurn(job);
  return lock.owns_lock();
}

// One timer to a turn, so that neither timers nor descriptors can starve the others.
void Reactor::RunTurn(const async::Job& job) {
  const auto run_deferred = [this] {
    while (NextDue() == async::Time::min()) RunDue();
  };
  const int quiet_ticks = std::exchange(quiet_ticks_, 0);
  in_turn_ = true;
  try {
    if (job) job();
    run_deferred();
    if (!RunDue() && !job) quiet_ticks_ = quiet_ticks + 1;
    if (quiet_ticks_ == kQuietTicksBeforeIdle) {
      quiet_ticks_ = 0;
      RunIdle();
    }
    run_deferred();
  } catch (...) {
    in_turn_ = false;
    throw;
  }
  in_turn_ = false;
  AwaitTimers();
}

void Reactor::OnSooner() {
  if (!in_turn_) AwaitTimers();
}

// An alarm that has become too early is left alone. So the timers that each step of a handshake
// sets and cancels cost no system call, but one needless waking after the last.
void Reactor::AwaitTimers() {
  const async::Time due = NextDue();
  if (has_idle_work() || due <= Now()) return Tick();
  if (due >= alarm_) return;
  SetTimer(state_->alarm->fd(), 0, due.time_since_epoch());
  alarm_ = due;
  state_->alarm->AwaitReadable([this] { alarm_ = async::kNever; });
}

void Reactor::Tick() {
  if (tick_is_posted_.exchange(true)) return;
  boost::asio::post(state_->context, [this] {
    tick_is_posted_ = false;
    Turn(nullptr);
  });
}

void Reactor::OnSignal(int signal, async::Job handler) {
  AwaitSignals(*this, state_->signals.emplace_back(state_->context, signal), std::move(handler));
}

async::Handle Reactor::OnReadable(int fd, async::Job handler) {
  return AwaitReadable(std::make_shared<ReadWatch>(*this, fd, std::move(handler)), true);
}

async::Handle Reactor::OnceReadable(int fd, async::Job handler) {
  return AwaitReadable(std::make_shared<ReadWatch>(*this, fd, std::move(handler)), false);
}

// The kernel cancels such a timer whenever the wall clock moves against the monotonic one.
void Reactor::OnClockJump(async::Job handler) {
  const auto timer = std::make_shared<config::Descriptor>(
      Opened(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)));
  const auto arm = [timer] {
    uint64_t expirations = 0;
    std::ignore = read(timer->get(), &expirations, sizeof expirations);
    SetTimer(timer->get(), TFD_TIMER_CANCEL_ON_SET, std::chrono::years(200));
  };
  arm();
  state_->watches.push_back(OnReadable(timer->get(), [arm, handler = std::move(handler)] {
    arm();
    handler();
  }));
}

boost::asio::io_context& Reactor::context() { return state_->context; }

struct WorkerPool::State {
  explicit State(size_t threads) : pool(threads) {}
  boost::asio::thread_pool pool;
};

WorkerPool::WorkerPool(size_t threads) : state_(std::make_unique<State>(threads)) {}
WorkerPool::~WorkerPool() = default;

void WorkerPool::Post(async::Job job) { boost::asio::post(state_->pool, std::move(job)); }
void WorkerPool::Join() { state_->pool.join(); }

}  // namespace pqkx::net
