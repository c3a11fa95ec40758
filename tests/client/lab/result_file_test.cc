#include "lab/result_file.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "client/lab/sample_run.h"

namespace pqkx::lab {
namespace {

using testing::HasSubstr;

// A good file, with its first `from` replaced.
std::string Edited(std::string_view from, std::string_view to) {
  std::string json = ToJson(SampleRun("pi"));
  return json.replace(json.find(from), from.size(), to);
}

std::string Refusal(std::string_view json) {
  const Result<Run> run = ParseRun(json);
  return run ? "accepted" : run.error().message();
}

TEST(ResultFile, EveryKindReadsBackAsItWasWritten) {
  lab::Run run = SampleRun("Küche \"1\"", "lte-lossy");
  KemResult kem{{"x", "standard", 1, 2}};
  kem.reused = KemResult::Reused{{1.5, 2}, {3, 4}};
  for (const lab::Run::Results& results :
       {run.results,
        {std::vector{kem, KemResult{}}},
        {std::vector{ArithResult{"a", "b", "c", 1.25}}},
        {std::vector{SignResult{"a", 1, 2, {3, 4}, {5, 6}, {7, 8}, 9, 10}}},
        {std::vector{Finding{.claim = "twice", .published = 2}}}}) {
    run.results = results;
    EXPECT_EQ(ToJson(ParseRun(ToJson(run)).value()), ToJson(run));
  }
}

// A later release may add fields, but must keep these.
TEST(ResultFile, OfVersion1OpensWhole) {
  for (const std::string kind : {"arith", "handshake", "kem", "papers", "sign"}) {
    const std::string path = "tests/fixtures/v1/results/" + kind + ".json";
    const auto stored = nlohmann::json::parse(std::ifstream(path)).flatten();
    const auto read = nlohmann::json::parse(ToJson(LoadRun(path).value())).flatten();
    for (const auto& [field, value] : stored.items()) {
      EXPECT_EQ(read.at(field), value) << path << field;
    }
  }
}

TEST(ResultFile, SaysAtTheTopWhetherAnythingWasEmulated) {
  lab::Run run = SampleRun("");
  EXPECT_THAT(ToJson(run), HasSubstr(R"("kind":"handshake","emulated":false)"));
  EXPECT_THAT(ToJson(SampleRun("", "lan")), HasSubstr(R"("kind":"handshake","emulated":true)"));
  run.environment.emulation = "qemu";
  EXPECT_THAT(ToJson(run), HasSubstr(R"("kind":"handshake","emulated":true)"));
}

TEST(ResultFile, AcceptsAByteOrderMarkAndFieldsThatItDoesNotKnow) {
  EXPECT_EQ(Refusal("\xef\xbb\xbf" + Edited("{", "{\r\n\"new\": [1],\r\n")), "accepted");
}

TEST(ResultFile, OfAnotherVersionIsRefusedByName) {
  EXPECT_THAT(Refusal(R"({"format": "pqkx-bench", "format_version": 2})"),
              HasSubstr("version 2 of the result format, but this pqkx reads version 1"));
}

TEST(ResultFile, CutAnywhereIsRefusedAsCutShort) {
  const std::string json = ToJson(SampleRun("pi"));
  for (size_t size = 1; size < json.size() - 1; size += 37) {
    EXPECT_THAT(Refusal(json.substr(0, size)), HasSubstr("cut short")) << size;
  }
}

TEST(ResultFile, ADamagedFieldIsNamed) {
  EXPECT_THAT(Refusal(Edited(R"("p50":50.0)", R"("p50":"50")")),
              HasSubstr("results[0].latency_us.p50 must be a number"));
  EXPECT_THAT(Refusal(Edited(R"("p50":100.0)", R"("p50":-1)")),
              HasSubstr("results[1].latency_us.p50"));
  EXPECT_THAT(Refusal(Edited(R"("host")", R"("hose")")), HasSubstr("environment.host is missing"));
  EXPECT_THAT(Refusal(Edited(R"("cores":4)", R"("cores":4.5)")), HasSubstr("a whole number"));
  EXPECT_THAT(Refusal(Edited(R"("cores":4)", R"("cores":1e10)")), HasSubstr("a smaller number"));
  EXPECT_THAT(Refusal(Edited(R"("cores":4)", R"("cores":1e999)")), HasSubstr("too large"));
  EXPECT_THAT(Refusal(Edited("handshake", "dance")), HasSubstr("'dance'"));
}

TEST(ResultFile, OtherFilesAreToldApart) {
  EXPECT_THAT(Refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(Refusal("[1]"), HasSubstr("not a result file"));
  EXPECT_THAT(Refusal(R"({"format": 1})"), HasSubstr("not a result file"));
  EXPECT_THAT(Refusal(ToCsv(SampleRun(""))), HasSubstr("not valid JSON at line 1"));
  EXPECT_THAT(Refusal("\xff\xfe{"), HasSubstr("UTF-16"));
  EXPECT_THAT(Refusal(std::string(100'000, '[')), HasSubstr("nested too deeply"));
}

TEST(ResultFile, PastALimitIsRefusedWithTheLimit) {
  const auto nested = [](size_t depth) {
    return Edited("{", R"({"new":)" + std::string(depth, '[') + std::string(depth, ']') + ",");
  };
  EXPECT_EQ(Refusal(nested(15)), "accepted");
  EXPECT_THAT(Refusal(nested(16)), HasSubstr("the limit is 16 levels"));
  EXPECT_EQ(Refusal(ToJson(SampleRun("\"" + std::string(100, '[')))), "accepted");
  EXPECT_THAT(Refusal(ToJson(SampleRun(std::string(16385, 'a')))),
              HasSubstr("label must be at most 16384 bytes"));

  lab::Run run = SampleRun("");
  run.results = std::vector<ArithResult>(2000);
  EXPECT_EQ(Refusal(ToJson(run)), "accepted");
  run.results = std::vector<ArithResult>(2001);
  EXPECT_THAT(Refusal(ToJson(run)), HasSubstr("results must be at most 2000 items"));
}

TEST(Csv, AFormulaStaysText) {
  EXPECT_THAT(ToCsv(SampleRun("=1+1")), HasSubstr(",'=1+1,"));
  EXPECT_THAT(ToCsv(SampleRun("\t@A1")), HasSubstr(",\"'\t@A1\","));
  EXPECT_THAT(ToCsv(SampleRun("a,\"b\"\nc")), HasSubstr(",\"a,\"\"b\"\"\nc\","));
}

TEST(Csv, AnAbsentFigureLeavesItsCellsEmpty) {
  lab::Run run = SampleRun("");
  RowsOf(run).resize(2);
  RowsOf(run)[1].wire_bytes.reset();
  const std::string csv = ToCsv(run);
  EXPECT_THAT(csv, HasSubstr(",wire_bytes.sent,wire_bytes.received,per_second,"));
  EXPECT_THAT(csv, HasSubstr(",1300.000,1200.500,0.000,49.500,"));
  EXPECT_THAT(csv, HasSubstr(",,,0.000,99.000,"));
}

}  // namespace
}  // namespace pqkx::lab
