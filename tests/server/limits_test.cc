#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <thread>

#include "server/node/fair_slots.h"
#include "server/system/caller_address.h"
#include "server/system/scheduler.h"

namespace pqkx::server {
namespace {

TEST(Source, IsAnIpv4AddressOrAnIpv6Network) {
  EXPECT_EQ(CallerAddress::Of("192.0.2.1").source, "192.0.2.1");
  EXPECT_EQ(CallerAddress::Of("::ffff:192.0.2.1").source, "192.0.2.1");
  EXPECT_EQ(CallerAddress::Of("2001:db8:0:1:aaaa::7").source, "2001:db8:0:1::/64");
  EXPECT_EQ(CallerAddress::Of("fe80::1%eth0").host, "fe80::1");
}

TEST(FairSlots, OneSourceMayFillThemButCannotKeepAnotherOut) {
  FairSlots<int> slots;
  for (int holder = 1; holder <= 4; ++holder) {
    EXPECT_EQ(slots.Admit("a", holder, 4).outcome, Admitted::kYes);
  }
  EXPECT_EQ(slots.Admit("a", 5, 4).outcome, Admitted::kNo);
  EXPECT_EQ(slots.Admit("b", 10, 4).displaced, 1);
  EXPECT_EQ(slots.Admit("b", 11, 4).displaced, 2);
  EXPECT_EQ(slots.Admit("b", 12, 4).outcome, Admitted::kNo);
  EXPECT_EQ(slots.Admit("a", 6, 4).outcome, Admitted::kNo);
  EXPECT_EQ(slots.size(), 4U);
}

TEST(FairSlots, NobodyLosesAnOnlySlotAndADisplacedHolderFreesNothing) {
  FairSlots<int> slots;
  const auto first = slots.Admit("a", 1, 2).ticket;
  const auto second = slots.Admit("a", 2, 2).ticket;
  EXPECT_EQ(slots.Admit("b", 3, 2).displaced, 1);
  slots.Release("a", first);
  EXPECT_EQ(slots.Admit("c", 4, 2).outcome, Admitted::kNo);
  slots.Release("a", second);
  EXPECT_EQ(slots.Admit("c", 4, 2).outcome, Admitted::kYes);
}

TEST(FairQueue, SourcesTakeTurnsHoweverMuchOneHasQueued) {
  std::vector<FairQueue::Job> launched;
  FairQueue queue(1, [&](FairQueue::Job job) { launched.push_back(std::move(job)); });
  std::string order;
  for (const char source : std::string("aaaaabbc")) {
    queue.Submit({source}, [&order, source] { order += source; });
  }
  for (size_t job = 0; job < 8; ++job) {
    launched.back()();
    ASSERT_EQ(launched.size(), job + 1);  // Running is not enough to free the slot.
    queue.Release();
  }
  EXPECT_EQ(order, "aabcabaa");
  queue.Submit("a", [] {});
  EXPECT_EQ(launched.size(), 9U);  // The slot was given back.
}

TEST(Scheduler, ALoneCallersFastSchemeNeverLeavesTheLoop) {
  net::Reactor never_run;
  Scheduler scheduler(never_run, 2);
  const int stream = 0;
  int done = 0;
  for (int step = 0; step < 100; ++step) scheduler.Run("a", &stream, false, [] {}, [&] { ++done; });
  EXPECT_EQ(done, 100);
  scheduler.Join();
}

TEST(Scheduler, OneAddressesFloodDelaysNoOtherButACrowdSharesTheWorkers) {
  for (const bool is_a_crowd : {false, true}) {
    net::Reactor never_run;
    Scheduler scheduler(never_run, 2);
    const std::array<int, 2> streams{};
    int waiting = 0;
    for (size_t call = 0; waiting < 100; ++call) {
      ++waiting;
      scheduler.Run(
          is_a_crowd ? std::to_string(call) : "a", &streams[call % 2], false, [] {},
          [&] { --waiting; });
    }
    bool ran_at_once = false;
    scheduler.Run("b", nullptr, false, [] {}, [&] { ran_at_once = true; });
    EXPECT_EQ(ran_at_once, !is_a_crowd);
    scheduler.Join();
  }
}

TEST(Scheduler, WorkersNeverRunFarAheadOfTheLoop) {
  net::Reactor loop;
  Scheduler scheduler(loop, 2);
  constexpr int kJobs = 200;
  std::atomic<int> worked = 0;
  int done = 0;
  int furthest = 0;
  for (int job = 0; job < kJobs; ++job) {
    scheduler.Run(
        "a", nullptr, /*slow=*/true, [&] { ++worked; },
        [&] {
          furthest = std::max(furthest, worked - ++done);
          if (done == kJobs) loop.Stop();
        });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  loop.Run();
  scheduler.Join();
  EXPECT_LE(furthest, 2);
}

TEST(Scheduler, CompetingCallersUseEveryWorker) {
  constexpr int kWorkers = 3;
  const std::thread::id loop = std::this_thread::get_id();
  net::Reactor never_run;
  Scheduler scheduler(never_run, kWorkers);
  std::latch all_at_once(kWorkers);
  const auto work = [&] {
    if (std::this_thread::get_id() != loop) all_at_once.arrive_and_wait();
  };
  // A loaded machine may put a long gap between two calls; they then do not compete.
  const std::array<int, 2> streams{};
  int offloaded = 0;
  for (size_t call = 0; offloaded < kWorkers; ++call) {
    ASSERT_LT(call, 10'000U);
    ++offloaded;
    scheduler.Run("a", &streams[call % 2], false, work, [&] { --offloaded; });
  }
  scheduler.Join();
  EXPECT_TRUE(all_at_once.try_wait());
}

}  // namespace
}  // namespace pqkx::server
