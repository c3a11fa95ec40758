#include "lab/report/choice.h"

#include <gmock/gmock.h>

#include <random>

#include "client/lab/sample_run.h"
#include "lab/tally.h"

namespace pqkx::lab {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Choice ChoiceAmong(std::vector<HandshakeResult> rows) {
  lab::Run run = SampleRun("pi");
  run.results = std::move(rows);
  return Choose(Rank(GroupByDevice({run})).at(0), {Tier::kResearch});
}

HandshakeResult Sized(const char* name, const char* tier, double p50_us, double bytes) {
  HandshakeResult row = SampleRow({name, tier}, p50_us);
  row.message_bytes.sent = bytes;
  return row;
}

// As on a lossy link: up to 40% of jitter, and one in six waits for a packet to be sent again.
HandshakeResult Noisy(const char* name, double least_us, int count, std::mt19937& dice) {
  Tally tally;
  for (int i = 0; i < count; ++i) {
    const double jitter = 0.4 * least_us * dice() * 0x1p-32;
    tally.Add({.phases = {.wait = least_us + jitter + (dice() % 6 == 0 ? 300'000 : 0)}});
  }
  HandshakeResult row = SampleRow({name, "standard"}, 0);
  tally.Finish(1s, row);
  return row;
}

TEST(Choice, RunsOfOneSchemeTieAndDifferentSchemesDoNot) {
  std::mt19937 dice(1);  // NOLINT(*-random-generator-seed)
  const auto ties_in_200 = [&](double rival_us, int count) {
    int ties = 0;
    for (int trial = 0; trial < 200; ++trial) {
      const HandshakeResult first = Noisy("a", 100'000, count, dice);
      ties += ChoiceAmong({first, Noisy("b", rival_us, count, dice)}).tied.size() == 2;
    }
    return ties;
  };
  for (const int count : {6, 20, 100, 300}) EXPECT_GE(ties_in_200(100'000, count), 198) << count;
  EXPECT_EQ(ties_in_200(150'000, 100), 0);
}

TEST(Choice, AmongTiesGoesByTierAndThenByBytes) {
  const HandshakeResult novel = Sized("novel", "research", 1000, 10);
  const HandshakeResult large = Sized("large", "standard", 1007, 30);
  const HandshakeResult small = Sized("small", "standard", 1014, 20);
  const HandshakeResult slow = Sized("slow", "standard", 1100, 1);
  EXPECT_EQ(ChoiceAmong({novel, large, slow}).reason,
            "It ties on time with novel, and has the best tier.");
  EXPECT_EQ(ChoiceAmong({large, small, slow}).reason,
            "It ties on time with large, and sends the fewest bytes.");
  EXPECT_EQ(ChoiceAmong({novel, large, small}).tied.at(0).facts.scheme, "small");
  EXPECT_EQ(ChoiceAmong({novel, slow}).reason,
            "It is clearly the fastest: the next, slow, takes 100 us longer.");
}

TEST(Choice, TheDefaultWinsATieButNotARace) {
  const HandshakeResult plain = Sized("ml-kem-768", "standard", 1000, 10);
  const Choice tie = ChoiceAmong({plain, Sized("x-wing", "standard", 1010, 20)});
  EXPECT_EQ(tie.tied.at(0).facts.scheme, "x-wing");
  EXPECT_THAT(tie.reason, HasSubstr("ties on time with ml-kem-768, and is the default"));
  EXPECT_FALSE(tie.too_noisy);
  EXPECT_EQ(ChoiceAmong({plain, Sized("x-wing", "standard", 1100, 20)}).tied.at(0).facts.scheme,
            "ml-kem-768");
}

TEST(Choice, ALargerSetThatSeemsFasterShowsThatNothingCanBeRanked) {
  const Choice choice = ChoiceAmong({Sized("ml-kem-1024", "standard", 800, 30),
                                     Sized("ml-kem-768", "standard", 1000, 10),
                                     Sized("x-wing", "standard", 1200, 20)});
  EXPECT_EQ(choice.tied.at(0).facts.scheme, "x-wing");
  EXPECT_TRUE(choice.too_noisy);
  EXPECT_THAT(choice.reason, HasSubstr("too noisy to rank them: ml-kem-1024 seemed faster"));
}

TEST(Choice, AWideIntervalIsNoiseUnlessTheLinkLosesPackets) {
  const auto is_too_noisy = [](const char* link) {
    HandshakeResult wide = SampleRow({"wide", "standard"}, 1200, link);
    wide.latency_interval_us->p50 = Interval{900, 1500};
    return ChoiceAmong({SampleRow({"narrow", "standard"}, 1000, link), wide}).too_noisy;
  };
  EXPECT_TRUE(is_too_noisy("direct"));
  EXPECT_FALSE(is_too_noisy("lte-lossy"));
}

TEST(Choice, AnOldFileDoesNotRecommendASchemeThatHasFallenSince) {
  const Choice choice = ChoiceAmong(
      {Sized("mceliece-348864", "research", 100, 1), Sized("saber", "research", 900, 9)});
  EXPECT_EQ(choice.tied.at(0).facts.scheme, "saber");
}

TEST(Choice, ThreeSamplesSettleNothing) {
  std::mt19937 dice(1);  // NOLINT(*-random-generator-seed)
  const Choice choice = ChoiceAmong({Noisy("a", 1e6, 3, dice), Noisy("b", 9e6, 3, dice)});
  EXPECT_EQ(choice.tied.size(), 2);
  EXPECT_THAT(choice.reason, HasSubstr("fewer than 6 samples"));
}

// docs/links.md has these from two real daemons: 8.1 kB a rotation, and 190 bytes a ping.
TEST(DataPlan, AMonthIsItsRotationsAndItsPings) {
  HandshakeResult row = SampleRow({"x-wing"}, 1);
  row.ip_bytes = Traffic{5000, 3100};
  EXPECT_FALSE(DataPlan().MegabytesAMonth(row));
  row.pattern = "IK";
  EXPECT_NEAR(DataPlan().MegabytesAMonth(row).value(), 9.1, 0.05);
  EXPECT_NEAR((DataPlan{1h, 60s}).MegabytesAMonth(row).value(), 5.832 + 8.208, 1e-9);
  EXPECT_FALSE((DataPlan{1h, 0s}).MegabytesAMonth(row));
  row.connection = kCold;
  EXPECT_NEAR((DataPlan{1h, 60s}).MegabytesAMonth(row).value(), 5.832, 1e-9);
  EXPECT_NEAR((DataPlan{24h}).MegabytesAMonth(row).value(), 0.243, 1e-9);
}

}  // namespace
}  // namespace pqkx::lab
