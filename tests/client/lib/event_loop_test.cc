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
  rpc::Timer moved(loop);
  rpc::Timer cancelled(loop);
  rpc::Timer never(loop);
  auto doomed = std::make_unique<rpc::Timer>(loop);
  const auto start = rpc::Clock::now();
  never.Set(rpc::TimeIn(rpc::Clock::duration::max()), [&] { fired += "never "; });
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
  EXPECT_GE(rpc::Clock::now() - start, 20ms);
}

TEST(EventLoop, WaitsForOffloadedWorkBeforeItGoes) {
  std::jthread worker;
  std::vector<std::thread::id> threads;
  const auto note = [&] { threads.push_back(std::this_thread::get_id()); };
  rpc::EventLoop().Offload([&](auto task) { worker = std::jthread(std::move(task)); }, note, note);
  EXPECT_THAT(threads, testing::ElementsAre(worker.get_id(), std::this_thread::get_id()));
}

}  // namespace
}  // namespace pqkx::test
