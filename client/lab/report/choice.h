// Which scheme to use on a link, and why.
#pragma once

#include <string>
#include <vector>

#include "lab/data_plan.h"
#include "lab/report/comparison.h"

namespace pqkx::lab {

// What a user asks of a scheme.
struct Requirement {
  // Such as "tier standard or better, and at least 128 bits".
  std::string ToString() const;

  Tier tier = Tier::kStandard;  // This one, or a better one.
  int classical_bits = 0;       // At least.
};

// Those that meet `requirement` and never failed, fastest first.
std::vector<Cost> Eligible(const Ranking& ranking, const Requirement& requirement);

// A smaller difference would not survive another machine, or another day.
inline constexpr double kLeastDifference = 0.02;

// Both medians have an interval, and the gap between those is more than kLeastDifference.
bool ClearlyFaster(const Cost& one, const Cost& other);

struct Choice {
  // The eligible schemes than which none is clearly faster: the default, then by tier, and then by
  // bytes. The first is the one to use.
  std::vector<Cost> tied;
  std::string reason;      // A few sentences.
  bool too_noisy = false;  // The tie may be the machine's doing.
};

Choice Choose(const Ranking& ranking, const Requirement& requirement);

// Its time, with the count and the interval, and what it costs in data: a line for each.
std::vector<std::string> Facts(const Cost& cost, const DataPlan& plan);

// The choice for each ranking.
std::string TerminalText(const std::vector<Ranking>& rankings, const Requirement& requirement,
                         const DataPlan& plan);

}  // namespace pqkx::lab
