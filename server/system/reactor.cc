#include "server/system/reactor.h"

#include <list>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace pqkx::server {
namespace {

void AwaitSignals(boost::asio::signal_set& signals, std::function<void()> handler) {
  signals.async_wait([&signals, handler = std::move(handler)](auto cancelled, int /*signal*/) {
    if (cancelled) return;
    AwaitSignals(signals, handler);
    handler();
  });
}

void Repeat(boost::asio::steady_timer& timer, std::chrono::milliseconds interval,
            std::function<void()> handler) {
  timer.expires_after(interval);
  timer.async_wait([&timer, interval, handler = std::move(handler)](auto cancelled) {
    if (cancelled) return;
    Repeat(timer, interval, handler);
    handler();
  });
}

}  // namespace

struct Reactor::State {
  boost::asio::io_context context;
  std::list<boost::asio::signal_set> signals;
  std::list<boost::asio::steady_timer> timers;
};

Reactor::Reactor() : state_(std::make_unique<State>()) {}
Reactor::~Reactor() = default;

void Reactor::Run() {
  const auto stay = boost::asio::make_work_guard(state_->context);
  state_->context.run();
}

void Reactor::Stop() { state_->context.stop(); }

void Reactor::OnSignal(int signal, std::function<void()> handler) {
  AwaitSignals(state_->signals.emplace_back(state_->context, signal), std::move(handler));
}

void Reactor::Every(std::chrono::milliseconds interval, std::function<void()> handler) {
  Repeat(state_->timers.emplace_back(state_->context), interval, std::move(handler));
}

boost::asio::io_context& Reactor::context() { return state_->context; }

struct WorkerPool::State {
  explicit State(size_t threads) : pool(threads) {}
  boost::asio::thread_pool pool;
};

WorkerPool::WorkerPool(size_t threads) : state_(std::make_unique<State>(threads)) {}
WorkerPool::~WorkerPool() = default;

void WorkerPool::Post(std::function<void()> job) {
  boost::asio::post(state_->pool, std::move(job));
}

void WorkerPool::Join() { state_->pool.join(); }

}  // namespace pqkx::server
