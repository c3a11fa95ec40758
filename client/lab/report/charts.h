// The report's three kinds of chart, each as an <svg> element. Times are in microseconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/report/canvas.h"
#include "lab/results.h"

namespace pqkx::lab {

// Text would be unreadable in a wide chart that a phone had shrunk, so each is drawn at both.
inline constexpr double kWideChart = 980;
inline constexpr double kNarrowChart = 360;

struct Bar {
  double value = 0;
  std::optional<Interval> interval;
  std::string figure;  // Shown beside it.
  std::string tooltip;
  std::string_view colour;
};

struct Panel {
  enum class Unit { kTime, kBytes };

  std::string title;
  Unit unit = Unit::kTime;
  std::vector<std::optional<Bar>> bars;  // In the order of the chart's schemes. May end early.
  double weight = 1;                     // Its width, against that of the others.
};

struct BarChart {
  std::string title;
  std::string note;
  std::vector<LegendEntry> legend;
  std::vector<SchemeRating> schemes;
  std::vector<Panel> panels;
  bool one_scale = false;  // For all panels.
};

// Panels side by side, or one under another if it is narrow. Axes are linear, from zero. A bar far
// beyond the rest is cut short, so that it does not flatten them.
std::string Draw(const BarChart& chart, double width);

struct ShareRow {
  SchemeRating facts;
  std::vector<double> times;  // One for each part.
  std::string figure;         // Shown at the right.
};

struct ShareChart {
  std::string title;
  std::vector<std::string> parts;
  std::vector<ShareRow> rows;
};

// Each time as its share of the row's sum.
std::string Draw(const ShareChart& chart, double width);

struct Spot {
  SchemeRating facts;
  double time_us = 0;
  double bytes = 0;
};

struct ScatterChart {
  std::string title;
  std::vector<Spot> spots;
};

// Time against bytes. Colour shows the strength, and shape the tier.
std::string Draw(const ScatterChart& chart, double width);

}  // namespace pqkx::lab
