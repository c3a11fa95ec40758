#include "lab/report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lab/report/canvas.h"
#include "lab/sheets.h"

namespace pqkx::lab {
namespace {

constexpr double kRowHeight = Canvas::kLineHeight;

std::string MarkedName(const SchemeRating& facts) {
  const char* mark = facts.tier == Name(Tier::kResearch)   ? " †"
                     : facts.tier == Name(Tier::kInsecure) ? " ‡"
                                                           : "";
  return Shortened(facts.scheme, 190) + mark;
}

std::string Footnote(bool logarithmic) {
  return std::string("† research; ‡ insecure: for measurement only") +
         (logarithmic ? ". Logarithmic scale." : "");
}

std::string TimeTick(double us) {
  if (us == 0) return "0";
  return us < 1e3   ? fmt::format("{:g} us", us)
         : us < 1e6 ? fmt::format("{:g} ms", us / 1e3)
                    : fmt::format("{:g} s", us / 1e6);
}

std::string BytesTick(double bytes) {
  return bytes < 1e3 ? fmt::format("{:g} B", bytes) : fmt::format("{:g} kB", bytes / 1e3);
}

// A canvas with the names at its left and the figures at its right.
struct RowFrame {
  RowFrame(const RowChart& chart, const std::vector<LegendEntry>& legend)
      : canvas(chart.width, chart.title, legend), bottom(y(chart.rows.size()) - kRowHeight / 2) {
    for (const ChartRow& row : chart.rows) {
      left = std::max(left, TextWidth(MarkedName(row.facts)));
      right = std::max(right, TextWidth(row.figure));
    }
    left += 2 * Canvas::kMargin;
    right = chart.width - right - 2 * Canvas::kMargin;
    for (size_t i = 0; i < chart.rows.size(); ++i) {
      canvas.Text(left - 10, y(i), MarkedName(chart.rows[i].facts), "end");
      canvas.Text(chart.width - Canvas::kMargin, y(i), chart.rows[i].figure, "end");
    }
  }

  double y(size_t row) const { return canvas.top() + (row + 0.5) * kRowHeight; }

  void Tick(double x, const std::string& text) {
    canvas.Line(x, canvas.top(), x, bottom);
    canvas.Text(x, bottom + kRowHeight / 2, text, "middle", Canvas::kFaintInk);
  }

  Canvas canvas;
  double bottom;
  double left = 0;
  double right = 0;
};

std::vector<LegendEntry> SeriesLegend(const RowChart& chart) {
  std::vector<LegendEntry> legend;
  legend.reserve(chart.series.size());
  for (const std::string& name : chart.series) legend.push_back({Marker::Nth(legend.size()), name});
  return legend;
}

std::string Tooltip(const RowChart& chart, const ChartRow& row, size_t series) {
  return row.facts.scheme + ", " + chart.series[series] + ": " + TimeText(*row.times[series]);
}

struct Strength {
  int least_bits;
  LegendEntry look;
};

const Strength kStrengths[] = {{250, {{"#08306b", Shape::kSquare}, "250 bits or more"}},
                               {180, {{"#1f8ad0", Shape::kSquare}, "180 to 249"}},
                               {128, {{"#009e73", Shape::kSquare}, "128 to 179"}},
                               {0, {{"#e69f00", Shape::kSquare}, "under 128"}}};
const LegendEntry kClassicalLook = {{"#d55e00", Shape::kSquare}, "not post-quantum"};
const LegendEntry kTierLooks[] = {{{Canvas::kFaintInk, Shape::kCircle}, "standard"},
                                  {{Canvas::kFaintInk, Shape::kDiamond}, "research"},
                                  {{Canvas::kFaintInk, Shape::kCross}, "insecure"}};

Marker SecurityMarker(const SchemeRating& facts) {
  const Strength* strength = kStrengths;
  while (facts.classical_bits < strength->least_bits) ++strength;
  const LegendEntry* tier = std::ranges::find(kTierLooks, facts.tier, &LegendEntry::text);
  return {(facts.quantum_bits == 0 ? kClassicalLook : strength->look).marker.colour,
          tier == std::end(kTierLooks) ? Shape::kCross : tier->marker.shape};
}

struct Area {
  bool Meets(const Area& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
  bool Holds(const Area& other) const {
    return left <= other.left && other.right <= right && top <= other.top && other.bottom <= bottom;
  }

  double left, top, right, bottom;
};

// Puts `text` in the nearest free place to (x, y). If there is none, the tooltip has to do.
void PlaceLabel(Canvas& canvas, double x, double y, const std::string& text, const Area& plot,
                std::vector<Area>& taken) {
  const double width = TextWidth(text);
  for (int step = 0; step < 36; ++step) {
    const double rise = 7.0 * ((step + 1) / 2) * (step % 2 == 0 ? 1 : -1);  // NOLINT(*-division)
    for (const double side : {1, -1}) {
      const double near = x + side * (8 + std::abs(rise) / 2);
      const double far = near + side * width;
      const Area label{std::min(near, far), y + rise - 6.5, std::max(near, far), y + rise + 6.5};
      const auto in_the_way = [&](const Area& area) { return area.Meets(label); };
      if (!plot.Holds(label) || std::ranges::any_of(taken, in_the_way)) continue;
      if (step > 0) canvas.Line(x, y, near - side * 2, y + rise, "#aab2bb");
      canvas.Text(near, y + rise, text, side > 0 ? "start" : "end");
      taken.push_back(label);
      return;
    }
  }
}

}  // namespace

std::string DotChart(const RowChart& chart) {
  RowFrame frame(chart, SeriesLegend(chart));
  std::vector<double> times;
  for (const ChartRow& row : chart.rows) {
    for (const auto& time : row.times) times.push_back(time.value_or(0));
  }
  const Axis x(times, frame.left, frame.right);
  for (const double tick : x.ticks()) frame.Tick(x(tick), TimeTick(tick));
  for (size_t i = 0; i < chart.rows.size(); ++i) {
    const ChartRow& row = chart.rows[i];
    frame.canvas.Line(frame.left, frame.y(i), frame.right, frame.y(i), "#eef1f4");
    // Backwards, which leaves the first series on top.
    for (size_t series = row.times.size(); series-- > 0;) {
      if (!row.times[series]) continue;
      frame.canvas.Mark(x(*row.times[series]), frame.y(i), Marker::Nth(series),
                        Tooltip(chart, row, series));
    }
  }
  return frame.canvas.Finish(frame.bottom + kRowHeight + 4, Footnote(x.logarithmic()));
}

std::string ShareChart(const RowChart& chart) {
  std::vector<LegendEntry> legend = SeriesLegend(chart);
  for (LegendEntry& entry : legend) entry.marker.shape = Shape::kSquare;
  RowFrame frame(chart, legend);
  const double span = frame.right - frame.left;
  for (int percent = 0; percent <= 100; percent += 25) {
    frame.Tick(frame.left + span * percent / 100, fmt::format("{}%", percent));
  }
  for (size_t i = 0; i < chart.rows.size(); ++i) {
    const ChartRow& row = chart.rows[i];
    double sum = 0;
    for (const auto& time : row.times) sum += time.value_or(0);
    double x = frame.left;
    for (size_t series = 0; series < row.times.size(); ++series) {
      if (row.times[series] <= 0) continue;
      const double width = span * *row.times[series] / sum;
      frame.canvas.Box(x, frame.y(i) - 6, width, 12, legend[series].marker.colour,
                       Tooltip(chart, row, series));
      x += width;
    }
  }
  return frame.canvas.Finish(frame.bottom + kRowHeight + 4, Footnote(false));
}

std::string CostChart(const std::string& title, const std::vector<Cost>& costs) {
  std::vector<LegendEntry> legend;
  for (const Strength& strength : kStrengths) legend.push_back(strength.look);
  legend.push_back(kClassicalLook);
  legend.insert(legend.end(), std::begin(kTierLooks), std::end(kTierLooks));
  Canvas canvas(kFullWidth, title, legend);
  const double height = std::clamp(200.0 + 10 * costs.size(), 260.0, 640.0);
  const Area plot{70, canvas.top(), kFullWidth - Canvas::kMargin, canvas.top() + height};

  std::vector<double> bytes;
  std::vector<double> times;
  for (const Cost& cost : costs) {
    bytes.push_back(cost.bytes);
    times.push_back(cost.time_us);
  }
  const Axis x(bytes, plot.left, plot.right - 20);
  const Axis y(times, plot.bottom, plot.top);
  for (const double tick : x.ticks()) {
    canvas.Line(x(tick), plot.top, x(tick), plot.bottom);
    canvas.Text(x(tick), plot.bottom + kRowHeight / 2, BytesTick(tick), "middle",
                Canvas::kFaintInk);
  }
  for (const double tick : y.ticks()) {
    canvas.Line(plot.left, y(tick), plot.right, y(tick));
    canvas.Text(plot.left - 6, y(tick), TimeTick(tick), "end", Canvas::kFaintInk);
  }

  std::vector<Area> taken;
  taken.reserve(costs.size());
  for (const Cost& cost : costs) {
    taken.push_back(
        {x(cost.bytes) - 5, y(cost.time_us) - 5, x(cost.bytes) + 5, y(cost.time_us) + 5});
  }
  for (const Cost& cost : costs) {
    PlaceLabel(canvas, x(cost.bytes), y(cost.time_us), MarkedName(cost.facts), plot, taken);
  }
  for (const Cost& cost : costs) {
    canvas.Mark(x(cost.bytes), y(cost.time_us), SecurityMarker(cost.facts),
                fmt::format("{}: {}, {:.0f} bytes, {} bits", cost.facts.scheme,
                            TimeText(cost.time_us), cost.bytes, cost.facts.classical_bits));
  }
  return canvas.Finish(plot.bottom + kRowHeight + 4, Footnote(x.logarithmic() || y.logarithmic()));
}

}  // namespace pqkx::lab
