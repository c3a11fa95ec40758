#include "common/rpc/event_loop.h"

#include <gmock/gmock.h>

#include <thread>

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

TEST(EventLoop, DeferredJobsComeFirstAndIdleOnesLast) {
  rpc::EventLoop loop;
  std::string ran;
  async::Timer idle(loop);
  async::Timer due(loop);
  idle.SetWhenIdle(async::kNever, [&] { ran += "idle"; });
  loop.Post([&] { ran += "posted "; });
  due.Set(loop.Now(), [&] { ran += "due "; });
  loop.Defer([&] { ran += "deferred "; });
  while (idle.is_set()) loop.RunOne();
  EXPECT_EQ(ran, "deferred due posted idle");
}

}  // namespace
}  // namespace pqkx::test
