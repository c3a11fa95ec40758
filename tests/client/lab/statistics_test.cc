#include "lab/statistics.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "lab/sampling.h"
#include "lab/tally.h"

namespace pqkx::lab {
namespace {

using namespace std::chrono_literals;

std::vector<double> OneTo(int last) {
  std::vector<double> samples(last);
  std::iota(samples.begin(), samples.end(), 1);
  return samples;
}

TEST(Percentile, OfOneToAHundredIsThePercent) {
  for (int percent = 1; percent <= 100; ++percent)
    EXPECT_EQ(Percentile(OneTo(100), percent), percent);
}

TEST(Percentile, RoundsTheRankUp) {
  const std::vector<double> samples = {15, 20, 35, 40, 50};
  EXPECT_EQ(Percentile(samples, 0), 15);
  EXPECT_EQ(Percentile(samples, 40), 20);
  EXPECT_EQ(Percentile(samples, 41), 35);
  EXPECT_EQ(Percentile(samples, 99), 50);
  EXPECT_EQ(Percentile(OneTo(99), 99), 99);
  EXPECT_EQ(Percentile(OneTo(1000), 99), 990);
}

TEST(Summary, DoesNotDependOnOrderAndResistsAnOutlier) {
  const Summary summary = Summarize({8, 1000, 2, 6, 1, 4, 3, 5});
  EXPECT_THAT(summary, testing::FieldsAre(1, 2, 4, 6, 1000, 1000, 1000, 128.625));
  EXPECT_EQ(summary.iqr(), 4);
}

TEST(Summary, OfOneSampleIsThatSampleAndOfNoneIsZero) {
  EXPECT_THAT(Summarize({7}), testing::FieldsAre(7, 7, 7, 7, 7, 7, 7, 7));
  EXPECT_THAT(Summarize({}), testing::FieldsAre(0, 0, 0, 0, 0, 0, 0, 0));
}

TEST(PercentileInterval, HasTheRanksOfTheBinomialTables) {
  using testing::FieldsAre;
  EXPECT_FALSE(PercentileInterval(OneTo(5), 50));
  EXPECT_THAT(PercentileInterval(OneTo(6), 50).value(), FieldsAre(1, 6));
  EXPECT_THAT(PercentileInterval(OneTo(20), 50).value(), FieldsAre(6, 15));
  EXPECT_THAT(PercentileInterval(OneTo(100), 50).value(), FieldsAre(40, 61));
  EXPECT_FALSE(PercentileInterval(OneTo(71), 95));
  EXPECT_EQ(PercentileInterval(OneTo(72), 95).value().high, 72);
  EXPECT_FALSE(PercentileInterval(OneTo(367), 99));
  EXPECT_TRUE(PercentileInterval(OneTo(368), 99));
}

TEST(PercentileInterval, WidensWhenTheMachineDrifts) {
  std::vector<double> samples = OneTo(600);
  EXPECT_THAT(PercentileInterval(samples, 50).value(), testing::FieldsAre(50, 550));
  std::ranges::shuffle(samples, std::mt19937(1));  // NOLINT(*-random-generator-seed)
  const Interval steady = PercentileInterval(samples, 50).value();
  EXPECT_LT(steady.high - steady.low, 200);
}

TEST(MedianInterval, FromASummaryHoldsThatFromTheSamples) {
  for (int count = kLeastForAnInterval; count < 120; ++count) {
    const Interval exact = PercentileInterval(OneTo(count), 50).value();
    const Interval rough = MedianInterval(Summarize(OneTo(count)), count).value();
    EXPECT_TRUE(rough.low <= exact.low && exact.high <= rough.high) << count;
  }
}

TEST(ChanceInterval, IsClopperAndPearsons) {
  EXPECT_EQ(ChanceInterval(0, 100).low, 0);
  EXPECT_NEAR(ChanceInterval(0, 100).high, 0.03622, 1e-5);
  EXPECT_NEAR(ChanceInterval(5, 20).low, 0.08657, 1e-5);
  EXPECT_NEAR(ChanceInterval(5, 20).high, 0.49105, 1e-5);
}

TEST(Effort, EndsAtTheTimeWithinTheBoundsOnTheCount) {
  const Effort effort{.least = 4, .most = 100, .time = 1s};
  EXPECT_EQ(effort.Share(3, 1h), 0.75);
  EXPECT_EQ(effort.Share(4, 1s), 1);
  EXPECT_EQ(effort.Share(10, 500ms), 0.5);
  EXPECT_EQ(effort.Share(100, 1ms), 1);
}

TEST(TakeTurns, InterleavesTheContestantsAndTakesTheExactCount) {
  std::string order;
  const Contestant contestants[] = {{"a", [&] { order += 'a'; }}, {"b", [&] { order += 'b'; }}};
  Progress progress;
  TakeTurns(contestants, Effort::Exactly(9), progress);
  EXPECT_EQ(order, "aabbababababababab");
}

Outcome Success(double wait, int attempts = 1) {
  return {.phases = {.keygen = 1, .wait = wait, .decaps = 2, .confirm = 10},
          .attempts = attempts,
          .message_bytes = {100.0 * attempts, 50.0 * attempts},
          .key_id = "id"};
}

TEST(Tally, CountsRetriesInTheTimesAndBytes) {
  Tally tally;
  for (const Outcome& outcome : {Success(20), Success(60, 3), Success(30), Success(40)}) {
    tally.Add(outcome);
  }
  HandshakeResult row;
  tally.Finish(2s, row);
  EXPECT_EQ(row.count, 4);
  EXPECT_EQ(row.attempts, 6);
  EXPECT_EQ(row.retries, 2);
  EXPECT_EQ(row.latency_us.p50, 43);
  EXPECT_EQ(row.latency_us.max, 73);
  EXPECT_EQ(row.alice_key_us.p50, 33);
  EXPECT_THAT(row.phases_us, testing::FieldsAre(0, 1, 30, 2, 10));
  EXPECT_THAT(row.message_bytes, testing::FieldsAre(150, 75));
  EXPECT_EQ(row.per_second, 2);

  const RetryCost cost = tally.CostOfRetries(row, "2^-100").value();
  EXPECT_EQ(cost.retried_us.p50, 73);
  EXPECT_EQ(cost.first_try_us.max, 53);
  row.retries = 0;
  EXPECT_TRUE(tally.CostOfRetries(row, "2^-10.7"));
  for (const char* rate : {"0", "2^-100", "unknown"}) EXPECT_FALSE(tally.CostOfRetries(row, rate));
}

TEST(Tally, AQuickFailureRanksAsTheSlowest) {
  Tally tally;
  tally.Add(Success(10));
  tally.Add(Success(87));
  for (const char* why : {"first", "second", "third"}) {
    tally.Add({.error = Error(Reason::kUnavailable, why), .phases = {.connect = 1}});
  }
  EXPECT_EQ(tally.failures_in_a_row(), 3);
  HandshakeResult row;
  tally.Finish(1s, row);
  EXPECT_EQ(row.count, 5);
  EXPECT_EQ(row.failures, 3);
  EXPECT_EQ(row.error, "first");
  EXPECT_EQ(row.latency_us.min, 23);
  EXPECT_EQ(row.latency_us.p50, 100);
  EXPECT_EQ(row.per_second, 2);
}

}  // namespace
}  // namespace pqkx::lab
