// What each of the report's charts shows of a ranking.
#pragma once

#include <span>
#include <string>

#include "lab/report/charts.h"
#include "lab/report/choice.h"

namespace pqkx::lab {

// The median and the tail above the link's floor, and the bytes. Colours show the choice.
BarChart CostChart(const Ranking& ranking, const Requirement& requirement, const DataPlan& plan);

ShareChart PhaseChart(const Ranking& ranking);
ScatterChart SecurityChart(const Ranking& ranking);

// A panel for each of one device's links, each above its own floor.
BarChart LinksChart(std::span<const Ranking> rankings);

// A panel for each device on one link, all above the lowest floor and on one scale.
BarChart DevicesChart(std::span<const Ranking> rankings);

}  // namespace pqkx::lab
