#include "lab/report/choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "lab/sheets.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {
namespace {

std::optional<Tier> TierOf(const Cost& cost) {
  for (const Tier tier : {Tier::kStandard, Tier::kResearch, Tier::kInsecure}) {
    if (cost.facts.tier == Name(tier)) return tier;
  }
  return std::nullopt;
}

// Such as "a, b and c".
std::string NamesText(std::span<const Cost> costs) {
  constexpr size_t kMostNamed = 3;
  if (costs.size() > kMostNamed) return fmt::format("{} others", costs.size());
  std::string text = costs[0].facts.scheme;
  for (size_t i = 1; i < costs.size(); ++i) {
    text += (i + 1 == costs.size() ? " and " : ", ") + costs[i].facts.scheme;
  }
  return text;
}

std::string WhyAmongTies(const std::vector<Cost>& tied) {
  const Cost& best = tied[0];
  const Cost& next = tied[1];
  const char* merit = "sends the fewest bytes";
  if (best.facts.scheme == kDefaultScheme) {
    merit = "is the default";
  } else if (TierOf(best) != TierOf(next)) {
    merit = "has the best tier";
  } else if (best.message_bytes == next.message_bytes) {
    merit = "none has a better tier or, in that tier, fewer bytes";
  } else if (TierOf(best) != TierOf(tied.back())) {
    merit = "sends the fewest bytes of those in the best tier";
  }
  std::string reason =
      fmt::format("It ties on time with {}, and {}.", NamesText(std::span(tied).subspan(1)), merit);
  if (std::ranges::any_of(tied, [](const Cost& cost) { return !cost.interval; })) {
    reason += fmt::format(" No difference can show in fewer than {} samples; --count takes more.",
                          kLeastForAnInterval);
  }
  return reason;
}

std::string WhyAlone(const std::vector<Cost>& eligible) {
  if (eligible.size() == 1) return "No other scheme that was measured qualifies.";
  return fmt::format("It is clearly the fastest: the next, {}, takes {} longer.",
                     eligible[1].facts.scheme, TimeText(eligible[1].time_us - eligible[0].time_us));
}

// Each first scheme does all the work of the second, and more. If it seems clearly the faster, the
// machine's speed changed between their turns by more than the intervals show.
std::optional<std::string> ImpossibleOrder(const Ranking& ranking) {
  constexpr std::pair<std::string_view, std::string_view> kMoreAndLessWork[] = {
      {"ml-kem-1024", "ml-kem-768"},
      {"ml-kem-1024", "ml-kem-512"},
      {"ml-kem-768", "ml-kem-512"},
      {"x-wing", "ml-kem-768"},
      {"x-wing", "ml-kem-512"}};
  const auto find = [&](std::string_view scheme) {
    return std::ranges::find_if(ranking.costs, [&](const Cost& cost) {
      return cost.facts.scheme == scheme && !cost.failed;
    });
  };
  for (const auto& [more, less] : kMoreAndLessWork) {
    const auto none = ranking.costs.end();
    if (find(more) != none && find(less) != none && ClearlyFaster(*find(more), *find(less))) {
      return fmt::format("{} seemed faster than {}, which does less work", more, less);
    }
  }
  return std::nullopt;
}

// On a link with emulated loss and jitter, a wide interval is the link's own.
std::optional<std::string> WideInterval(const std::vector<Cost>& tied) {
  constexpr double kWidestWhenQuiet = 1.25;
  if (tied.size() < 2) return std::nullopt;
  for (const Cost& cost : tied) {
    if (!cost.interval || (cost.handshake && cost.handshake->link.packets)) continue;
    if (cost.interval->high <= kWidestWhenQuiet * cost.interval->low) continue;
    return fmt::format("the median of {} may be anything from {} to {}", cost.facts.scheme,
                       TimeText(cost.interval->low), TimeText(cost.interval->high));
  }
  return std::nullopt;
}

}  // namespace

std::string Requirement::ToString() const {
  return fmt::format("tier {}{}, and at least {} bits", Name(tier),
                     tier == Tier::kStandard ? "" : " or better", classical_bits);
}

std::vector<Cost> Eligible(const Ranking& ranking, const Requirement& requirement) {
  std::vector<Cost> eligible;
  for (const Cost& cost : ranking.costs) {
    if (cost.failed || cost.facts.classical_bits < requirement.classical_bits) continue;
    if (TierOf(cost) && TierOf(cost) <= requirement.tier) eligible.push_back(cost);
  }
  return eligible;
}

bool ClearlyFaster(const Cost& one, const Cost& other) {
  return one.interval && other.interval && one.time_us < other.time_us &&
         one.interval->high * (1 + kLeastDifference) < other.interval->low;
}

Choice Choose(const Ranking& ranking, const Requirement& requirement) {
  const std::vector<Cost> eligible = Eligible(ranking, requirement);
  if (eligible.empty()) return {{}, "No scheme that was measured qualifies."};
  std::optional<std::string> noise = ImpossibleOrder(ranking);
  std::vector<Cost> tied;
  for (const Cost& cost : eligible) {
    const auto beats = [&](const Cost& other) { return ClearlyFaster(other, cost); };
    if (noise || std::ranges::none_of(eligible, beats)) tied.push_back(cost);
  }
  std::ranges::sort(tied, {}, [](const Cost& cost) {
    return std::tuple(cost.facts.scheme != kDefaultScheme, TierOf(cost), cost.message_bytes,
                      cost.time_us);
  });
  if (tied.size() == 1) return {tied, WhyAlone(eligible)};
  if (!noise) noise = WideInterval(tied);
  if (!noise) return {tied, WhyAmongTies(tied)};
  return {tied,
          fmt::format("{} The machine or its link was too noisy to rank them: {}. Measure again "
                      "when it is idle, or with a larger --count.",
                      WhyAmongTies(tied), *noise),
          true};
}

std::vector<std::string> Facts(const Cost& cost, const DataPlan& plan) {
  std::vector<std::string> facts{"Median " + EstimateText(cost.time_us, cost.interval, cost.count)};
  if (!cost.handshake) return facts;
  facts.push_back(fmt::format("{:.0f} IP bytes a handshake, {}", cost.bytes,
                              cost.handshake->ip_bytes ? "counted" : "estimated"));
  if (const auto megabytes = plan.MegabytesAMonth(*cost.handshake)) {
    facts.push_back(MegabytesText(*megabytes) + " a month, at " +
                    plan.ToString(cost.handshake->connection));
  }
  return facts;
}

std::string TerminalText(const std::vector<Ranking>& rankings, const Requirement& requirement,
                         const DataPlan& plan) {
  std::string text = "The scheme to use, of " + requirement.ToString() + "\n";
  const auto line = [&](const std::string& words) { text += output::Printable(words) + '\n'; };
  for (const Ranking& ranking : rankings) {
    const Choice choice = Choose(ranking, requirement);
    line("");
    line(ranking.device + ": " + ranking.Circumstances());
    if (choice.tied.empty()) {
      line("  " + choice.reason);
      continue;
    }
    const SchemeRating& best = choice.tied[0].facts;
    line(fmt::format("  {} ({}, {} bits). {}", best.scheme, best.tier, best.classical_bits,
                     choice.reason));
    for (const std::string& fact : Facts(choice.tied[0], plan)) line("    " + fact);
  }
  return text;
}

}  // namespace pqkx::lab
