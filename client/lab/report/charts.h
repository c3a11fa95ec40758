// The report's three kinds of chart, each as an <svg> element. Times are in microseconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/results.h"

namespace pqkx::lab {

inline constexpr double kHalfWidth = 574;
inline constexpr double kFullWidth = 1160;

struct ChartRow {
  SchemeRating facts;
  std::vector<std::optional<double>> times;  // One for each series.
  std::string figure;                        // Shown at the right.
};

// A line for each scheme.
struct RowChart {
  std::string title;
  std::vector<std::string> series;
  std::vector<ChartRow> rows;
  double width = kHalfWidth;
};

// A marker for each time, on a common axis.
std::string DotChart(const RowChart& chart);

// Each time as its share of the row's sum.
std::string ShareChart(const RowChart& chart);

struct Cost {
  SchemeRating facts;
  double time_us = 0;
  double bytes = 0;
  bool failed = false;  // At least once.
};

// Time against bytes. Colour shows the strength, and shape the tier.
std::string CostChart(const std::string& title, const std::vector<Cost>& costs);

}  // namespace pqkx::lab
