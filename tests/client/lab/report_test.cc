#include <gmock/gmock.h>

#include "client/lab/sample_run.h"
#include "lab/report/canvas.h"
#include "lab/report/figures.h"
#include "lab/report/page.h"
#include "lab/result_file.h"

namespace pqkx::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Fastest(const Run& run, const Requirement& requirement) {
  const Choice choice = Choose(Rank(GroupByDevice({run})).at(0), requirement);
  return choice.tied.empty() ? "none measured" : choice.tied[0].facts.scheme;
}

std::vector<std::string> DeviceNames(std::vector<Run> runs) {
  std::vector<std::string> names;
  for (const Device& device : GroupByDevice(std::move(runs))) names.push_back(device.name);
  return names;
}

TEST(Report, ChoosesTheFastestOfTheTierAndStrength) {
  const lab::Run run = SampleRun("pi");
  EXPECT_EQ(Fastest(run, {Tier::kStandard, 0}), "small");
  EXPECT_EQ(Fastest(run, {Tier::kStandard, 128}), "middle");
  EXPECT_EQ(Fastest(run, {Tier::kResearch, 128}), "novel");
  EXPECT_EQ(Fastest(run, {Tier::kResearch, 255}), "large");
  EXPECT_EQ(Fastest(run, {Tier::kInsecure, 0}), "classic");
  EXPECT_EQ(Fastest(run, {Tier::kInsecure, 256}), "none measured");
}

TEST(Report, NeverChoosesASchemeThatFailed) {
  lab::Run run = SampleRun("pi");
  RowsOf(run)[2].failures = 1;
  EXPECT_EQ(Fastest(run, {Tier::kStandard, 0}), "middle");
  EXPECT_THAT(ReportPage(GroupByDevice({run}), {}), HasSubstr("1 of 100 failed"));
}

TEST(Report, JoinsTheLinksOfADeviceButHidesNoRepeatOrOtherMachine) {
  lab::Run renamed = SampleRun("pi", "lte");
  renamed.environment.host = "another-container";
  EXPECT_THAT(DeviceNames({SampleRun("pi"), renamed}), ElementsAre("pi"));
  EXPECT_THAT(DeviceNames({SampleRun("pi"), SampleRun("pi")}), ElementsAre("pi", "pi #2"));

  renamed.environment.limits.cpu_cores = 1;
  EXPECT_THAT(DeviceNames({SampleRun("pi"), renamed}), ElementsAre("pi", "pi #2"));

  lab::Run elsewhere = SampleRun("", "lte");
  elsewhere.daemon->address = "carol:7448";
  EXPECT_THAT(DeviceNames({SampleRun(""), elsewhere}),
              ElementsAre("pi to bob:7448", "pi to carol:7448"));
}

TEST(Report, MarksResearchSchemesAndEmulation) {
  lab::Run run = SampleRun("pi");
  const std::string real = ReportPage(GroupByDevice({run}), {});
  EXPECT_THAT(real, HasSubstr(">novel †<"));
  EXPECT_THAT(real, HasSubstr(">middle<"));
  EXPECT_THAT(real, Not(HasSubstr("emulated")));

  EXPECT_THAT(ReportPage(GroupByDevice({SampleRun("pi", "lte")}), {}),
              HasSubstr("emulated lte (50 ms"));
  run.environment.emulation = "qemu";
  EXPECT_THAT(ReportPage(GroupByDevice({run}), {}), HasSubstr("pi (emulated)"));
}

TEST(Report, DrawsRunsWithNoRowsOrNoTimes) {
  lab::Run empty = SampleRun("empty");
  RowsOf(empty).clear();
  lab::Run zeros = SampleRun("zeros");
  RowsOf(zeros) = {SampleRow({"a", "standard"}, 0), SampleRow({"b", "standard"}, 0)};
  const std::string page = ReportPage(GroupByDevice({empty, zeros}), {});
  EXPECT_THAT(page, HasSubstr("<svg"));
  EXPECT_THAT(page, Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]")));
}

TEST(Report, ShowsEachSchemeAboveTheFloorOfItsLink) {
  lab::Run run = SampleRun("pi", "lte");
  RowsOf(run) = {SampleRow({std::string(kEmptyCall)}, 50'000), SampleRow({"a"}, 104'000),
                 SampleRow({"b"}, 112'000)};
  for (HandshakeResult& row : RowsOf(run)) row.latency_us.min = row.latency_us.p50;
  const auto medians = [&] {
    const auto bars = CostChart(Rank(GroupByDevice({run})).at(0), {}, {}).panels.at(0).bars;
    return std::vector{bars.at(0)->value, bars.at(1)->value};
  };
  EXPECT_THAT(medians(), ElementsAre(4'000, 12'000));
  for (HandshakeResult& row : RowsOf(run)) row.connection = kCold;
  EXPECT_THAT(medians(), ElementsAre(29'000, 37'000));
  RowsOf(run)[0].latency_us.min = 90'000;  // No handshake is below the floor.
  EXPECT_THAT(medians(), ElementsAre(0, 8'000));
}

TEST(Report, OfVersion1FilesExplainsTheirPattern) {
  const std::string page =
      ReportPage(GroupByDevice({LoadRun("tests/fixtures/v1/results/handshake.json").value(),
                                LoadRun("tests/fixtures/v1/results/kem.json").value()}),
                 {});
  EXPECT_THAT(page, HasSubstr("<dt>NN</dt>\n<dd>Neither side proves who it is"));
  EXPECT_THAT(page, HasSubstr("IP bytes a handshake, estimated"));
}

TEST(Axis, IsLinearFromZeroUnlessTheValuesSpanWidely) {
  const Axis narrow(std::vector{100.0, 400.0}, 0, 420);
  EXPECT_THAT(narrow.ticks(), ElementsAre(0, 100, 200, 300, 400));
  EXPECT_DOUBLE_EQ(narrow(200), 200);

  const Axis wide(std::vector{10.0, 1000.0}, 0, 400);
  EXPECT_THAT(wide.ticks(), ElementsAre(10, 30, 100, 300, 1000));
  EXPECT_NEAR(wide(100), 200, 1e-9);
}

TEST(Shortened, CutsBetweenLetters) {
  EXPECT_EQ(Shortened("ééé", TextWidth("abc")), "ééé");
  EXPECT_EQ(Shortened("éééééé", TextWidth("abc") + 1), "éé…");
}

}  // namespace
}  // namespace pqkx::lab
