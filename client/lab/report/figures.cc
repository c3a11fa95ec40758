#include "lab/report/figures.h"

#include <fmt/core.h>

#include <algorithm>

#include "lab/sheets.h"

namespace pqkx::lab {
namespace {

constexpr std::string_view kChosenColour = "#009e73";
constexpr std::string_view kTiedColour = "#8fd6bf";
constexpr std::string_view kPlainColour = "#6fa8d6";
constexpr std::string_view kRuledOutColour = "#c4cad1";

constexpr int kLeastForTheTail = 72;  // See PercentileInterval.

Bar TimeBar(const Cost& cost, double time_us, std::optional<Interval> interval, double floor_us,
            std::string_view colour) {
  Bar bar{.value = std::max(time_us - floor_us, 0.0),
          .tooltip = cost.facts.scheme + ": " + EstimateText(time_us, interval, cost.count),
          .colour = colour};
  if (interval) bar.interval = {interval->low - floor_us, interval->high - floor_us};
  bar.figure = (floor_us > 0 ? "+" : "") + TimeText(bar.value);
  return bar;
}

Bar MedianBar(const Cost& cost, double floor_us, std::string_view colour) {
  Bar bar = TimeBar(cost, cost.time_us, cost.interval, floor_us, colour);
  bar.figure += fmt::format(", n={}{}", cost.count, cost.failed ? "!" : "");
  return bar;
}

// The tail of a few samples is mostly luck, and is left out.
std::optional<Bar> TailBar(const Cost& cost, double floor_us, std::string_view colour) {
  const HandshakeResult& row = *cost.handshake;
  if (row.count < kLeastForTheTail) return std::nullopt;
  return TimeBar(cost, row.latency_us.p95, row.latency_interval_us.value_or(LatencyIntervals()).p95,
                 floor_us, colour);
}

Bar BytesBar(const Cost& cost, std::optional<double> megabytes, std::string_view colour) {
  std::string figure = fmt::format("{:.1f} kB", cost.bytes / 1e3);
  if (megabytes) figure += ", " + MegabytesText(*megabytes);
  return {cost.bytes, std::nullopt, figure,
          fmt::format("{}: {:.0f} bytes", cost.facts.scheme, cost.bytes), colour};
}

std::string BarsNote(std::span<const Ranking> rankings) {
  std::string note = "A black line is a 95% confidence interval, and n counts the samples.";
  const auto has_failure = [](const Ranking& ranking) {
    return std::ranges::any_of(ranking.costs, &Cost::failed);
  };
  return std::ranges::any_of(rankings, has_failure) ? note + " With !, some failed." : note;
}

// Of the colours that `panel` has.
std::vector<LegendEntry> Legend(const Panel& panel, const Requirement& requirement) {
  std::vector<LegendEntry> legend{
      {{kChosenColour, Shape::kSquare}, "the one to use"},
      {{kTiedColour, Shape::kSquare}, "ties with it"},
      {{kPlainColour, Shape::kSquare}, "slower"},
      {{kRuledOutColour, Shape::kSquare},
       fmt::format("below {} or {} bits, or failed", Name(requirement.tier),
                   requirement.classical_bits)}};
  std::erase_if(legend, [&](const LegendEntry& entry) {
    return std::ranges::none_of(
        panel.bars, [&](const auto& bar) { return bar->colour == entry.marker.colour; });
  });
  return legend;
}

void AddPanel(BarChart& chart, std::string title, const Ranking& ranking, double floor_us) {
  Panel& panel = chart.panels.emplace_back(Panel{std::move(title)});
  for (const Cost& cost : ranking.costs) {
    const size_t row = std::ranges::find(chart.schemes, cost.facts.scheme, &SchemeRating::scheme) -
                       chart.schemes.begin();
    if (row == chart.schemes.size()) chart.schemes.push_back(cost.facts);
    panel.bars.resize(chart.schemes.size());
    panel.bars[row] = MedianBar(cost, floor_us, kPlainColour);
  }
}

}  // namespace

BarChart CostChart(const Ranking& ranking, const Requirement& requirement, const DataPlan& plan) {
  const std::vector<Cost> eligible = Eligible(ranking, requirement);
  const std::vector<Cost> tied = Choose(ranking, requirement).tied;
  const auto colour_of = [&](const Cost& cost) {
    const auto same = [&](const Cost& other) { return other.facts.scheme == cost.facts.scheme; };
    if (std::ranges::any_of(tied, same)) return same(tied[0]) ? kChosenColour : kTiedColour;
    return std::ranges::any_of(eligible, same) ? kPlainColour : kRuledOutColour;
  };

  const bool has_floor = ranking.floor_us > 0;
  Panel median{.title = has_floor ? "Median, above the floor of " + TimeText(ranking.floor_us)
                                  : "Median time",
               .weight = 1.2};
  Panel tail{.title = has_floor ? "95th percentile, above it" : "95th percentile", .weight = 0.9};
  Panel bytes{"Public key and ciphertext", Panel::Unit::kBytes};
  BarChart chart{ranking.device + ": " + ranking.Circumstances(), BarsNote({&ranking, 1})};
  for (const Cost& cost : ranking.costs) {
    const std::string_view colour = colour_of(cost);
    const auto megabytes = cost.handshake ? plan.MegabytesAMonth(*cost.handshake) : std::nullopt;
    chart.schemes.push_back(cost.facts);
    median.bars.emplace_back(MedianBar(cost, ranking.floor_us, colour));
    bytes.bars.emplace_back(BytesBar(cost, megabytes, colour));
    if (cost.handshake) tail.bars.push_back(TailBar(cost, ranking.floor_us, colour));
  }
  chart.legend = Legend(median, requirement);

  const bool has_tail = std::ranges::any_of(tail.bars, &std::optional<Bar>::has_value);
  if (const auto& row = ranking.costs.front().handshake) {
    bytes.title = row->ip_bytes ? "IP bytes" : "Estimated IP bytes";
    chart.note += fmt::format(" {}: {}", row->pattern, PatternMeaning(row->pattern));
    if (plan.MegabytesAMonth(*row)) {
      bytes.title += ": one, a month's";
      chart.note += " A month has " + plan.ToString(row->connection) + ".";
    }
    if (!has_tail)
      chart.note += fmt::format(" To see the tail, take --count {} or more.", kLeastForTheTail);
  }
  chart.panels = has_tail ? std::vector{median, tail, bytes} : std::vector{median, bytes};
  return chart;
}

ShareChart PhaseChart(const Ranking& ranking) {
  ShareChart steps{"Share of each step", {"keygen (Alice)", "encaps (Bob)", "decaps (Alice)"}};
  ShareChart phases{"Share of each phase", {"connect", "keygen", "wait", "decaps", "confirm"}};
  for (const Cost& cost : ranking.costs) {
    (cost.handshake ? phases : steps)
        .rows.push_back({cost.facts, cost.parts_us, TimeText(cost.time_us)});
  }
  return steps.rows.empty() ? phases : steps;
}

ScatterChart SecurityChart(const Ranking& ranking) {
  ScatterChart chart{fmt::format("Median time{}, against bytes and security",
                                 ranking.floor_us > 0 ? " above the floor" : "")};
  for (const Cost& cost : ranking.costs) {
    chart.spots.push_back({cost.facts, std::max(cost.time_us - ranking.floor_us, 0.0), cost.bytes});
  }
  return chart;
}

BarChart LinksChart(std::span<const Ranking> rankings) {
  BarChart chart{fmt::format("{}, {}: median time above each link's floor", rankings[0].device,
                             rankings[0].connection),
                 BarsNote(rankings) + " Each link has its own scale."};
  for (const Ranking& ranking : rankings) {
    AddPanel(chart, ranking.setting + "; floor " + TimeText(ranking.floor_us), ranking,
             ranking.floor_us);
  }
  return chart;
}

BarChart DevicesChart(std::span<const Ranking> rankings) {
  const double floor_us = std::ranges::min_element(rankings, {}, &Ranking::floor_us)->floor_us;
  BarChart chart{.title = "Median time" + (floor_us > 0 ? " above " + TimeText(floor_us) : "") +
                          ": " + rankings[0].Circumstances(),
                 .note = BarsNote(rankings),
                 .one_scale = true};
  for (const Ranking& ranking : rankings) AddPanel(chart, ranking.device, ranking, floor_us);
  return chart;
}

}  // namespace pqkx::lab
