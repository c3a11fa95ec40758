#include "lab/report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "lab/report/canvas.h"
#include "pqkx/version.h"

namespace pqkx::lab {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pqkx report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 1180px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dde3 }
svg { max-width: 100%; height: auto; margin: 0 6px 6px 0; border: 1px solid #d8dde3;
      border-radius: 6px; vertical-align: top }
.sheet { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600 }
th, td { padding: 3px 10px; text-align: left; border-bottom: 1px solid #eef1f4; overflow-wrap: normal }
th { color: #59636e; font-size: 11px }
.figure { text-align: right; white-space: nowrap }
.faint { color: #59636e }
mark { background: #fff1c2; border-radius: 4px; padding: 0 5px; font-weight: 400 }
summary { cursor: pointer; font-weight: 600; margin: .6em 0 }
label { margin: 0 1em 0 .2em }
.choice { display: none }
</style>
</head>
<body>
<h1>What each scheme costs</h1>
)";

std::string Element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, Escaped(text));
}

std::string Folded(const std::string& summary_html, const std::string& html, bool open) {
  return fmt::format("<details{}><summary>{}</summary>\n{}</details>\n", open ? " open" : "",
                     summary_html, html);
}

std::string Badge(bool emulated) { return emulated ? " <mark>emulated</mark>" : ""; }

std::string SheetHtml(const Sheet& sheet) {
  const auto cell = [&](std::string_view tag, size_t column, const std::string& text) {
    const bool figure = sheet.columns[column].align == output::Align::kRight;
    const bool warns = text == Name(Tier::kResearch) || text == Name(Tier::kInsecure);
    return fmt::format("<{0}{1}>{2}</{0}>", tag, figure ? " class='figure'" : "",
                       warns ? Element("mark", text) : Escaped(text));
  };
  std::string html = "<div class='sheet'><table>" + Element("caption", sheet.title) + "<tr>";
  for (size_t i = 0; i < sheet.columns.size(); ++i) html += cell("th", i, sheet.columns[i].heading);
  for (const auto& row : sheet.rows) {
    html += "</tr>\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) html += cell("td", i, row[i]);
  }
  return html + "</tr></table></div>\n";
}

// Radio buttons, a table for each pair of them, and the style that shows the chosen one.
std::string FastestSection(const std::vector<Ranking>& rankings, const Requirement& chosen) {
  const std::set<Tier> tiers = {Tier::kStandard, Tier::kResearch, chosen.tier};
  const std::set<int> strengths = {100, 128, 180, 250, chosen.classical_bits};
  const auto button = [](std::string_view group, auto value, bool checked, std::string_view text) {
    return fmt::format(
        "<input type='radio' name='{0}' id='{0}-{1}'{2}><label for='{0}-{1}'>{3}</label>\n", group,
        value, checked ? " checked" : "", text);
  };
  std::string html = "<h2>The fastest scheme for each link</h2>\n<div>Lowest tier: ";
  for (const Tier tier : tiers) html += button("tier", Name(tier), tier == chosen.tier, Name(tier));
  html += "<br>Strength, at least: ";
  for (const int bits : strengths) {
    html += button("bits", bits, bits == chosen.classical_bits, fmt::format("{} bits", bits));
  }
  std::string style;
  for (const Tier tier : tiers) {
    for (const int bits : strengths) {
      html += fmt::format("<div class='choice' id='{}-{}'>{}</div>\n", Name(tier), bits,
                          SheetHtml(FastestSheet(rankings, {tier, bits})));
      style +=
          fmt::format("#tier-{0}:checked ~ #bits-{1}:checked ~ #{0}-{1} {{ display: block }}\n",
                      Name(tier), bits);
    }
  }
  return html + "</div>\n<style>\n" + style + "</style>\n" +
         "<p class='faint'>Strength is the work of the best known classical attack: for a lattice "
         "scheme its core-SVP cost, a cautious figure that gives ML-KEM-512 118 bits. A research "
         "scheme is not standardised. A scheme that failed in a run is not chosen from it.</p>\n";
}

std::string Circumstances(const Ranking& ranking) {
  return ranking.setting + (ranking.connection.empty() ? "" : ", " + ranking.connection);
}

// One chart for each group of rankings that agree in `common`, with a series for each of them.
std::string SideBySide(const std::vector<Ranking>& rankings, auto common, auto series_name) {
  std::vector<RowChart> charts;
  for (const Ranking& ranking : rankings) {
    const std::string title = "Median time: " + common(ranking);
    const auto found = std::ranges::find(charts, title, &RowChart::title);
    RowChart& chart = found == charts.end() ? charts.emplace_back(RowChart{title}) : *found;
    chart.series.push_back(series_name(ranking));
    for (const Cost& cost : ranking.costs) {
      const auto same = [&](const ChartRow& row) { return row.facts.scheme == cost.facts.scheme; };
      auto row = std::ranges::find_if(chart.rows, same);
      if (row == chart.rows.end()) row = chart.rows.insert(row, {cost.facts});
      row->times.resize(chart.series.size());
      row->times.back() = cost.time_us;
    }
  }
  std::string html;
  for (const RowChart& chart : charts) html += chart.series.size() > 1 ? DotChart(chart) : "";
  return html;
}

std::string Section(std::string_view heading, const std::string& html) {
  return html.empty() ? "" : Element("h2", heading) + html;
}

// The rows of `device` that are in `ranking`, in its order.
template <typename Row>
std::vector<Row> RankedRows(const Device& device, const Ranking& ranking, auto belongs) {
  std::vector<Row> ranked;
  for (const Cost& cost : ranking.costs) {
    for (const Run& run : device.runs) {
      const auto* rows = std::get_if<std::vector<Row>>(&run.results);
      if (rows == nullptr) continue;
      const auto found = std::ranges::find_if(
          *rows, [&](const Row& row) { return row.scheme == cost.facts.scheme && belongs(row); });
      if (found != rows->end()) ranked.push_back(*found);
    }
  }
  return ranked;
}

std::string KemCharts(const Device& device, const Ranking& ranking) {
  RowChart times{"Median time of each step", {"whole exchange", "keygen", "encaps", "decaps"}};
  RowChart shares{"Share of each step", {"keygen (Alice)", "encaps (Bob)", "decaps (Alice)"}};
  for (const auto& row : RankedRows<KemResult>(device, ranking, [](auto&) { return true; })) {
    const std::string total = TimeText(row.exchange.median);
    shares.rows.push_back({row, {row.keygen.median, row.encaps.median, row.decaps.median}, total});
    ChartRow& with_whole = times.rows.emplace_back(shares.rows.back());
    with_whole.times.insert(with_whole.times.begin(), row.exchange.median);
  }
  return DotChart(times) + ShareChart(shares);
}

std::string HandshakeCharts(const Device& device, const Ranking& ranking) {
  RowChart percentiles{"Latency percentiles", {"p50 (at right)", "p95", "p99", "maximum"}};
  RowChart phases{"Share of each phase", {"connect", "keygen", "wait", "decaps", "confirm"}};
  const auto belongs = [&](const HandshakeResult& row) {
    return row.connection == ranking.connection && SettingText(row) == ranking.setting;
  };
  for (const auto& row : RankedRows<HandshakeResult>(device, ranking, belongs)) {
    const Summary& latency = row.latency_us;
    const Phases& us = row.phases_us;
    const std::string figure =
        (row.failures > 0 ? fmt::format("{} failed, ", row.failures) : "") + TimeText(latency.p50);
    percentiles.rows.push_back({row, {latency.p50, latency.p95, latency.p99, latency.max}, figure});
    phases.rows.push_back({row, {us.connect, us.keygen, us.wait, us.decaps, us.confirm}, figure});
  }
  return DotChart(percentiles) + ShareChart(phases);
}

std::string MachineHtml(const Device& device) {
  const Environment& machine = device.runs.front().environment;
  std::string html = Element("p", MachineText(machine) + ", Linux " + machine.kernel) + "<ul>\n";
  std::set<std::string> said;
  for (const Run& run : device.runs) {
    for (const std::string& caveat : Caveats(run)) {
      if (said.insert(caveat).second) html += Element("li", caveat);
    }
  }
  return html + "</ul>\n";
}

std::string TablesHtml(const Device& device) {
  std::string html;
  for (const Run& run : device.runs) {
    std::string sheets;
    for (const Sheet& sheet : Sheets(run)) sheets += SheetHtml(sheet);
    std::string summary =
        fmt::format("Tables: bench {}, {}, pqkx {} on {}", kKinds[run.results.index()], run.started,
                    run.environment.version, run.environment.host);
    if (run.daemon) summary += ", pqkxd " + run.daemon->version + " at " + run.daemon->address;
    const bool has_charts = std::holds_alternative<std::vector<KemResult>>(run.results) ||
                            std::holds_alternative<std::vector<HandshakeResult>>(run.results);
    html += Folded(Escaped(summary) + Badge(run.emulated()), sheets, !has_charts);
  }
  return html;
}

std::string DeviceSection(const Device& device) {
  const bool emulated = device.emulated();
  std::string html =
      "<h2>" + Escaped(device.name) + Badge(emulated) + "</h2>\n" + MachineHtml(device);
  bool first = true;
  for (Ranking& ranking : Rank({device})) {
    std::string charts = ranking.setting == kNoNetwork ? KemCharts(device, ranking)
                                                       : HandshakeCharts(device, ranking);
    std::erase_if(ranking.costs, [](const Cost& cost) { return cost.facts.scheme == kEmptyCall; });
    charts += CostChart("Median time against bytes and security", ranking.costs);
    html += Folded("Charts: " + Escaped(Circumstances(ranking)) + Badge(ranking.emulated), charts,
                   std::exchange(first, false));
  }
  return html + TablesHtml(device);
}

}  // namespace

Sheet FastestSheet(const std::vector<Ranking>& rankings, const Requirement& requirement) {
  using output::Align;
  Sheet sheet{fmt::format("By median time, of tier {} or better and at least {} bits",
                          Name(requirement.tier), requirement.classical_bits),
              {{"DEVICE"},
               {"LINK"},
               {"FASTEST"},
               {"TIER"},
               {"BITS", Align::kRight},
               {"TIME", Align::kRight},
               {"NEXT"}}};
  for (const Ranking& ranking : rankings) {
    const std::vector<Cost> costs = Eligible(ranking, requirement);
    auto& row = sheet.rows.emplace_back(std::vector{ranking.device, Circumstances(ranking)});
    if (costs.empty()) {
      row.emplace_back("none measured");
      continue;
    }
    const Cost& best = costs[0];
    row.insert(row.end(), {best.facts.scheme, best.facts.tier,
                           std::to_string(best.facts.classical_bits), TimeText(best.time_us)});
    if (costs.size() == 1 || best.time_us == 0) continue;
    const Cost& next = costs[1];
    const bool standard = next.facts.tier == Name(Tier::kStandard);
    row.push_back(fmt::format("{}{}, +{:.1f}%", next.facts.scheme,
                              standard ? "" : " (" + next.facts.tier + ")",
                              100 * (next.time_us / best.time_us - 1)));
  }
  return sheet;
}

std::string ReportPage(const std::vector<Device>& devices, const Requirement& requirement) {
  const std::vector<Ranking> rankings = Rank(devices);
  std::string html(kHead);
  html += fmt::format(
      "<p class='faint'>Made by pqkx {}. A handshake is timed from key generation until both sides "
      "know the key. A cold one also connects; a warm one has a connection already.</p>\n",
      Version());
  if (!rankings.empty()) html += FastestSection(rankings, requirement);
  html +=
      Section("Links side by side",
              SideBySide(
                  rankings, [](const Ranking& one) { return one.connection + ", " + one.device; },
                  [](const Ranking& one) { return one.setting; }));
  html +=
      Section("Devices side by side",
              SideBySide(rankings, Circumstances, [](const Ranking& one) { return one.device; }));
  for (const Device& device : devices) html += DeviceSection(device);
  return html + "</body>\n</html>\n";
}

}  // namespace pqkx::lab
