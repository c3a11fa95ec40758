#include "lab/report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "lab/report/figures.h"
#include "lab/report/html.h"
#include "pqkx/version.h"

namespace pqkx::lab {
namespace {

std::string Card(const Ranking& ranking, const Requirement& requirement, const DataPlan& plan) {
  const Choice choice = Choose(ranking, requirement);
  std::string html = "<div class='card'>" + Faint(ranking.device + ": " + ranking.Circumstances());
  if (choice.tied.empty()) return html + Element("p", choice.reason) + "</div>\n";
  const SchemeRating& best = choice.tied[0].facts;
  html += fmt::format("<p><b>{}</b> {}, {} bits</p>\n{}<ul>\n", Escaped(best.scheme),
                      TierBadge(best.tier), best.classical_bits, Element("p", choice.reason));
  for (const std::string& fact : Facts(choice.tied[0], plan)) html += Element("li", fact);
  return html + "</ul></div>\n";
}

// Radio buttons, the cards for each pair of them, and the style that shows the chosen ones.
std::string Choices(const std::vector<Ranking>& rankings, const Requirement& chosen,
                    const DataPlan& plan) {
  const std::set<Tier> tiers = {Tier::kStandard, Tier::kResearch, chosen.tier};
  const std::set<int> strengths = {100, 128, 180, 250, chosen.classical_bits};
  const auto button = [](std::string_view group, auto value, bool checked, std::string_view text) {
    return fmt::format(
        "<input type='radio' name='{0}' id='{0}-{1}'{2}><label for='{0}-{1}'>{3}</label>\n", group,
        value, checked ? " checked" : "", text);
  };
  std::string html = "<div><span class='asked'>Lowest tier</span>";
  for (const Tier tier : tiers) html += button("tier", Name(tier), tier == chosen.tier, Name(tier));
  html += "<br><span class='asked'>Least strength</span>";
  for (const int bits : strengths) {
    html += button("bits", bits, bits == chosen.classical_bits, fmt::format("{} bits", bits));
  }
  std::string style;
  for (const Tier tier : tiers) {
    for (const int bits : strengths) {
      html += fmt::format("<div class='choice' id='{}-{}'>\n", Name(tier), bits);
      for (const Ranking& ranking : rankings) html += Card(ranking, {tier, bits}, plan);
      html += "</div>\n";
      style += fmt::format("#tier-{0}:checked ~ #bits-{1}:checked ~ #{0}-{1} {{ display: grid }}\n",
                           Name(tier), bits);
    }
  }
  return html + "</div>\n<style>\n" + style + "</style>\n";
}

std::string Glossary(const std::vector<Ranking>& rankings) {
  std::set<std::string> patterns;
  for (const Ranking& ranking : rankings) {
    const auto& row = ranking.costs.front().handshake;
    if (row) patterns.insert(row->pattern);
  }
  std::string html;
  const auto explain = [&](std::string_view term, std::string_view meaning) {
    html += Element("dt", term) + Element("dd", meaning);
  };
  for (const std::string& pattern : patterns) explain(pattern, PatternMeaning(pattern));
  if (!patterns.empty()) {
    explain("Warm, cold",
            "A warm handshake has a connection already, as when pings keep one open. A cold one "
            "connects first, as with keepalive off. Each is timed until both sides know the key.");
    explain("Floor",
            "What the round trips alone take, which no scheme can beat: two if warm, and three if "
            "cold. It comes from the quickest empty call.");
    explain("IP bytes",
            "What a carrier counts: both directions, with headers, acknowledgements and packets "
            "sent again. An estimate assumes that none is lost. A month is 30 days.");
  }
  explain(
      "Tie",
      fmt::format(
          "Two schemes tie unless the 95% confidence intervals of their medians "
          "are more than {:g}% apart. Then the default wins, then the better tier, and then fewer "
          "bytes. A scheme that failed in a run is not chosen from it.",
          100 * kLeastDifference));
  explain("Strength",
          "The work of the best known, or conjectured, classical attack. For a lattice scheme it "
          "is the core-SVP "
          "cost, a cautious figure that gives ML-KEM-512 118 bits. It does not credit x-wing, the "
          "default, for its X25519, which still holds today if ML-KEM is broken.");
  explain("Tier",
          "A research scheme is not standardised, and an insecure one is only for measuring.");
  return "<dl>\n" + html + "</dl>\n";
}

// A chart for each group of rankings that agree in `common`.
std::string SideBySide(const std::vector<Ranking>& rankings, auto common, auto chart_of) {
  std::vector<std::vector<Ranking>> groups;
  for (const Ranking& ranking : rankings) {
    const auto found = std::ranges::find_if(
        groups, [&](const auto& group) { return common(group[0]) == common(ranking); });
    (found == groups.end() ? groups.emplace_back() : *found).push_back(ranking);
  }
  std::string html;
  for (const auto& group : groups) html += group.size() > 1 ? ChartHtml(chart_of(group)) : "";
  return html;
}

std::string MachineHtml(const Device& device) {
  const Environment& machine = device.runs.front().environment;
  std::string html =
      Element("p", MachineText(machine) + ", Linux " + machine.kernel) + "<ul class='faint'>\n";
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
    html += Folded(Escaped(summary) + EmulatedBadge(run.emulated()), sheets, !has_charts);
  }
  return html;
}

std::string DeviceSection(const Device& device, const Requirement& requirement,
                          const DataPlan& plan) {
  std::string html = "<h2>" + Escaped(device.name) + EmulatedBadge(device.emulated()) + "</h2>\n" +
                     MachineHtml(device);
  for (const Ranking& ranking : Rank({device})) {
    html += ChartHtml(CostChart(ranking, requirement, plan));
    std::vector<HandshakeResult> rows;
    for (const Cost& cost : ranking.costs) {
      if (cost.handshake) rows.push_back(*cost.handshake);
    }
    for (const Sheet& sheet : RetrySheets(rows)) html += SheetHtml(sheet);
    html += Folded("Phases, and time against security",
                   ChartHtml(PhaseChart(ranking)) + ChartHtml(SecurityChart(ranking)));
  }
  return html + TablesHtml(device);
}

}  // namespace

std::string ReportPage(const std::vector<Device>& devices, const Requirement& requirement,
                       const DataPlan& plan) {
  const std::vector<Ranking> rankings = Rank(devices);
  std::string html(kPageStart);
  html +=
      Element("h1", "What each scheme costs") + Faint(fmt::format("Made by pqkx {}.", Version()));
  if (!rankings.empty()) {
    html += Section("The scheme to use", Choices(rankings, requirement, plan));
    html += Section("What the words mean", Glossary(rankings));
  }
  for (const Device& device : devices) html += DeviceSection(device, requirement, plan);
  const auto device_and_connection = [](const Ranking& one) { return one.connection + one.device; };
  html += Section("Links side by side", SideBySide(rankings, device_and_connection, LinksChart));
  html += Section("Devices side by side",
                  SideBySide(rankings, std::mem_fn(&Ranking::Circumstances), DevicesChart));
  return html.append(kPageEnd);
}

}  // namespace pqkx::lab
