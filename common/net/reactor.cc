#include "common/net/reactor.h"

#include <fcntl.h>
#include <sys/timerfd.h>

#include <limits>
#include <list>
#include <system_error>
#include <tuple>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>

#include "pqkx/config/descriptor.h"

namespace pqkx::net {
namespace {

int Opened(int fd) {
  if (fd < 0) throw std::system_error(errno, std::generic_category(), "cannot wait for events");
  return fd;
}

void AwaitSignals(boost::asio::signal_set& signals, async::Job handler) {
  signals.async_wait([&signals, handler = std::move(handler)](auto cancelled, int /*signal*/) {
    if (cancelled) return;
    AwaitSignals(signals, handler);
    handler();
  });
}

struct ReadWatch {
  // Asio closes the descriptor that it watches, so it is given a duplicate.
  ReadWatch(boost::asio::io_context& context, int fd, async::Job job)
      : duplicate(context, Opened(fcntl(fd, F_DUPFD_CLOEXEC, 0))), handler(std::move(job)) {}

  boost::asio::posix::stream_descriptor duplicate;
  async::Job handler;
};

std::shared_ptr<ReadWatch> AwaitReadable(std::shared_ptr<ReadWatch> watch, bool repeat) {
  watch->duplicate.async_wait(boost::asio::posix::stream_descriptor::wait_read,
                              [weak = std::weak_ptr(watch), repeat](auto cancelled) {
                                const auto alive = weak.lock();
                                if (cancelled || !alive) return;
                                alive->handler();
                                if (repeat) AwaitReadable(alive, repeat);
                              });
  return watch;
}

// Setting a timer also makes it unreadable again.
void SetTimer(const config::Descriptor& timer, int flags, std::chrono::nanoseconds time) {
  const std::chrono::seconds latest(std::numeric_limits<time_t>::max());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const itimerspec when{.it_value = {static_cast<time_t>(std::min(seconds, latest).count()),
                                     static_cast<long>((time - seconds).count())}};
  timerfd_settime(timer.get(), TFD_TIMER_ABSTIME | flags, &when, nullptr);
}

}  // namespace

struct Reactor::State {
  boost::asio::io_context context;
  std::list<boost::asio::signal_set> signals;
  config::Descriptor timer{Opened(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK))};
  std::list<async::Handle> watches;
};

Reactor::Reactor() : Executor(async::BootClock::Get()), state_(std::make_unique<State>()) {
  state_->watches.push_back(OnReadable(state_->timer.get(), [this] { RunTimers(); }));
}

Reactor::~Reactor() { Drain(); }

void Reactor::Run() {
  const auto stay = boost::asio::make_work_guard(state_->context);
  state_->context.run();
}

void Reactor::Stop() { state_->context.stop(); }
void Reactor::Post(async::Job job) { boost::asio::post(state_->context, std::move(job)); }

// A time of zero would switch the timer off.
void Reactor::OnSooner() {
  SetTimer(state_->timer, 0, std::max(NextDue().time_since_epoch(), async::Duration(1)));
}

// One job to a turn, so that a timer which keeps setting itself starves no descriptor.
void Reactor::RunTimers() {
  RunDue();
  OnSooner();
}

void Reactor::OnSignal(int signal, async::Job handler) {
  AwaitSignals(state_->signals.emplace_back(state_->context, signal), std::move(handler));
}

async::Handle Reactor::OnReadable(int fd, async::Job handler) {
  return AwaitReadable(std::make_shared<ReadWatch>(context(), fd, std::move(handler)), true);
}

async::Handle Reactor::OnceReadable(int fd, async::Job handler) {
  return AwaitReadable(std::make_shared<ReadWatch>(context(), fd, std::move(handler)), false);
}

// The kernel cancels such a timer whenever the wall clock moves against the monotonic one.
void Reactor::OnClockJump(async::Job handler) {
  const auto timer = std::make_shared<config::Descriptor>(
      Opened(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)));
  const auto arm = [timer] {
    uint64_t expirations = 0;
    std::ignore = read(timer->get(), &expirations, sizeof expirations);
    SetTimer(*timer, TFD_TIMER_CANCEL_ON_SET, std::chrono::years(200));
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
