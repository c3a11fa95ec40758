// pqkx report: result files in, one HTML page out.
#include <fmt/core.h>

#include "lab/program/commands.h"
#include "lab/report/page.h"
#include "lab/result_file.h"
#include "output/json.h"
#include "output/table.h"
#include "pqkx/config/files.h"
#include "pqkx/config/peers.h"
#include "pqkx/text.h"

namespace pqkx::lab {
namespace {

Result<Tier> ParseLowestTier(std::string_view text) {
  for (const Tier tier : {Tier::kStandard, Tier::kResearch, Tier::kInsecure}) {
    if (ToLower(text) == Name(tier)) return tier;
  }
  return Error(Reason::kInvalidArgument, "expected standard, research or insecure, not ",
               Quoted(text));
}

output::Json ChoiceJson(const Choice& choice, const DataPlan& plan) {
  using output::Json;
  if (choice.tied.empty()) return {};
  Json tied = Json::Array();
  for (const Cost& cost : std::span(choice.tied).subspan(1)) tied.Push(cost.facts.scheme);
  const Cost& best = choice.tied[0];
  const auto megabytes = best.handshake ? plan.MegabytesAMonth(*best.handshake) : std::nullopt;
  const Json interval =
      best.interval ? Json::Object({{"low", best.interval->low}, {"high", best.interval->high}})
                    : Json();
  return Json::Object({{"scheme", best.facts.scheme},
                       {"reason", choice.reason},
                       {"ties_with", tied},
                       {"too_noisy", choice.too_noisy},
                       {"count", best.count},
                       {"median_us", best.time_us},
                       {"interval_us", interval},
                       {"ip_bytes", best.handshake ? Json(best.bytes) : Json()},
                       {"megabytes_a_month", megabytes ? Json(*megabytes) : Json()}});
}

output::Json FastestJson(const std::vector<Ranking>& rankings, const Requirement& requirement,
                         const DataPlan& plan) {
  using output::Json;
  Json rows = Json::Array();
  for (const Ranking& ranking : rankings) {
    const std::vector<Cost> costs = Eligible(ranking, requirement);
    rows.Push(Json::Object({{"device", ranking.device},
                            {"link", ranking.setting},
                            {"connection", ranking.connection},
                            {"emulated", ranking.emulated},
                            {"scheme", costs.empty() ? Json() : Json(costs[0].facts.scheme)},
                            {"median_us", costs.empty() ? Json() : Json(costs[0].time_us)},
                            {"recommended", ChoiceJson(Choose(ranking, requirement), plan)}}));
  }
  return rows;
}

DataPlan ChosenPlan(const Arguments& arguments) {
  DataPlan plan{arguments.Parsed("--rotate", config::ParseRotation)};
  if (arguments.Has("--keepalive")) {
    plan.keepalive = arguments.Parsed("--keepalive", config::ParseKeepalive);
  }
  return plan;
}

}  // namespace

int Report(const Arguments& arguments) {
  const Requirement requirement{arguments.Parsed("--tier", ParseLowestTier),
                                arguments.Integer("--bits", 0, 512)};
  const DataPlan plan = ChosenPlan(arguments);
  const std::string& page = arguments.Text("--output");
  // `pqkx report -o *.json` would otherwise destroy the first of them.
  std::error_code absent;
  if (std::filesystem::is_regular_file(page, absent) && LoadRun(page)) {
    throw UsageError("--output: " + page + " holds results; name another file for the page");
  }
  std::vector<Run> runs;
  for (const std::string& file : arguments.All("FILE")) runs.push_back(LoadRun(file).value());
  const std::vector<Device> devices = GroupByDevice(std::move(runs));
  config::WriteFile(page, AsBytes(ReportPage(devices, requirement, plan)),
                    {.mode = 0644, .replace = true})
      .value();

  const std::vector<Ranking> rankings = Rank(devices);
  if (arguments.json()) {
    PrintJson(output::Json::Object(
        {{"page", page}, {"fastest", FastestJson(rankings, requirement, plan)}}));
    return cli::kSuccess;
  }
  if (!rankings.empty()) fmt::print("{}\n", TerminalText(rankings, requirement, plan));
  fmt::print("Wrote {}\n", output::Printable(page));
  return cli::kSuccess;
}

}  // namespace pqkx::lab
