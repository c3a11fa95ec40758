#include "common/rpc/event_loop.h"

#include <gmock/gmock.h>

#include <thread>

#include "common/net/reactor.h"

namespace pqkx::test {
namespace {

using namespace std::chrono_literals;

TEST(EventLoop, RunsWhatOtherThreadsPostUntilStopped) {
  rpc::EventLoop loop;
  int runs = 0;
  const std::jthread poster([&] {
    for (int i = 0; i < 1000; ++i) loop.Post([&] { ++runs; });
    loop.Stop();
  });
  loop.Run();
  EXPECT_EQ(runs, 1000);
}

TEST(EventLoop, TimersFireInOrderAndCanBeMovedCancelledOrDestroyed) {
  rpc::EventLoop loop;
  std::string fired;
  async::Timer moved(loop);
  async::Timer cancelled(loop);
  async::Timer never(loop);
  auto doomed = std::make_unique<async::Timer>(loop);
  const auto start = loop.Now();
  never.Set(async::After(start, async::Duration::max()), [&] { fired += "never "; });
  cancelled.Set(start, [&] { fired += "cancelled "; });
  cancelled.Cancel();
  moved.Set(start, [&] { fired += "early "; });
  moved.Set(start + 20ms, [&] {
    fired += "moved ";
    loop.Stop();
  });
  doomed->Set(start + 10ms, [&] {
    doomed.reset();
    fired += "doomed ";
  });
  loop.Run();
  EXPECT_EQ(fired, "doomed moved ");
  EXPECT_GE(loop.Now() - start, 20ms);
}

TEST(Reactor, TimersThatAreBehindAndOtherJobsDoNotStarveEachOther) {
  net::Reactor loop;
  async::Timer timer(loop);
  int timers = 0;
  int completions = 0;
  const async::Job late = [&] {
    ++timers;
    timer.Set(loop.Now() - 1s, late);
  };
  timer.Set(loop.Now() - 1s, late);
  for (int i = 0; i < 100; ++i) loop.Post([&] { ++completions; });
  for (int i = 0; i < 80; ++i) loop.RunOne();
  EXPECT_GT(completions, 40);
  EXPECT_GT(timers, 40);
  timer.Cancel();
  loop.Poll();
}

TEST(Reactor, DeferredJobsComeFirstAndIdleOnesLast) {
  net::Reactor loop;
  std::string ran;
  async::Timer idle(loop);
  async::Timer due(loop);
  loop.Turn([&] {
    idle.SetWhenIdle(async::kNever, [&] { ran += "idle"; });
    loop.Post([&] { ran += "posted "; });
    due.Set(loop.Now(), [&] { ran += "due "; });
    loop.Defer([&] { ran += "deferred "; });
  });
  while (idle.is_set()) loop.RunOne();
  EXPECT_EQ(ran, "deferred due posted idle");
}

TEST(Reactor, AnotherThreadTakesATurnOnlyWhileItWaitsAndItsTimersStillRun) {
  net::Reactor loop;
  async::Timer timer(loop);
  std::jthread reactor_thread([&] { loop.Run(); });
  std::thread::id deferred_on;
  const async::Job job = [&] {
    loop.Defer([&] { deferred_on = std::this_thread::get_id(); });
    timer.Set(loop.Now() + 20ms, [&] {
      std::jthread([&] { EXPECT_FALSE(loop.TryTurn([] {})); }).join();
      loop.Stop();
    });
  };
  EXPECT_TRUE(loop.TryTurn(job));
  reactor_thread.join();
  EXPECT_EQ(deferred_on, std::this_thread::get_id());
}

}  // namespace
}  // namespace pqkx::test
