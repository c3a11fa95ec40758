#include "lab/report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "lab/sheets.h"

namespace pqkx::lab {
namespace {

constexpr double kRowHeight = Canvas::kLineHeight;
constexpr double kGap = 8;

std::string MarkedName(const SchemeRating& facts) {
  const char* footnote = facts.tier == Name(Tier::kResearch)   ? " †"
                         : facts.tier == Name(Tier::kInsecure) ? " ‡"
                                                               : "";
  return Shortened(facts.scheme, 190) + footnote;
}

// Explains the footnote signs that `schemes` have.
std::string TiersNote(auto&& schemes) {
  const auto any = [&](Tier tier) {
    return std::ranges::count(schemes, Name(tier), &SchemeRating::tier) > 0;
  };
  return std::string(any(Tier::kResearch) ? "† Research. " : "") +
         (any(Tier::kInsecure) ? "‡ Insecure: for measurement only. " : "");
}

std::string TimeTick(double us) {
  if (us == 0) return "0";
  return us < 1e3   ? fmt::format("{:g} us", us)
         : us < 1e6 ? fmt::format("{:g} ms", us / 1e3)
                    : fmt::format("{:g} s", us / 1e6);
}

std::string BytesTick(double bytes) {
  if (bytes == 0) return "0";
  return bytes < 1e3 ? fmt::format("{:g} B", bytes) : fmt::format("{:g} kB", bytes / 1e3);
}

// The rows of a chart, a line apart.
struct Rows {
  double y(size_t row) const { return top + (row + 0.5) * kRowHeight; }
  double bottom() const { return top + count * kRowHeight; }

  void Tick(Canvas& canvas, double x, const std::string& text) const {
    canvas.Line(x, top, x, bottom());
    canvas.Text(x, bottom() + kRowHeight / 2, text, "middle", Canvas::kFaintInk);
  }

  double top;
  size_t count;
};

// Where the plot may begin, to the right of the schemes' names.
double AfterNames(auto&& schemes) {
  double widest = 0;
  for (const SchemeRating& facts : schemes) widest = std::max(widest, TextWidth(MarkedName(facts)));
  return Canvas::kMargin + widest + kGap;
}

// The end of the axis: the longest bar or interval, unless that would flatten most of the bars.
double ScaleOf(std::span<const Panel> panels) {
  constexpr double kTimesTheUpperQuartile = 5;
  std::vector<double> values;
  double most = 0;
  for (const Panel& panel : panels) {
    for (const auto& bar : panel.bars) {
      if (!bar) continue;
      values.push_back(bar->value);
      most = std::max({most, bar->value, bar->interval ? bar->interval->high : 0});
    }
  }
  std::ranges::sort(values);
  const double usual = Percentile(values, 75);
  return usual > 0 ? std::min(most, kTimesTheUpperQuartile * usual) : most;
}

double WidestFigure(std::span<const Panel> panels) {
  double widest = 0;
  for (const Panel& panel : panels) {
    for (const auto& bar : panel.bars) widest = std::max(widest, bar ? TextWidth(bar->figure) : 0);
  }
  return widest;
}

// `alike` are the panels with which it shares its scale.
void DrawPanel(Canvas& canvas, const Panel& panel, std::span<const Panel> alike, const Rows& rows,
               double left, double right) {
  const double most = ScaleOf(alike);
  const Axis x = Axis::Linear(most, left, std::max(right - WidestFigure(alike) - kGap, left + 20));
  for (const double tick : x.ticks()) {
    rows.Tick(canvas, x(tick), panel.unit == Panel::Unit::kTime ? TimeTick(tick) : BytesTick(tick));
  }
  const auto place = [&](double value) { return x(std::clamp(value, 0.0, most)); };
  for (size_t row = 0; row < panel.bars.size(); ++row) {
    if (!panel.bars[row]) continue;
    const Bar& bar = *panel.bars[row];
    const double y = rows.y(row);
    canvas.Box(left, y - 6, std::max(place(bar.value) - left, 1.0), 12, bar.colour, bar.tooltip);
    if (bar.value > most)
      canvas.DrawMarker(place(most), y, {bar.colour, Shape::kArrow}, bar.tooltip);
    canvas.Text(right, y, bar.figure, "end");
    if (!bar.interval) continue;
    canvas.Line(place(bar.interval->low), y, place(bar.interval->high), y, Canvas::kInk);
    for (const double end : {bar.interval->low, bar.interval->high}) {
      if (end <= most) canvas.Line(place(end), y - 3, place(end), y + 3, Canvas::kInk);
    }
  }
}

// Draws the names and `panels` from `top` down, and returns where they end.
double DrawAbreast(Canvas& canvas, const BarChart& chart, std::span<const Panel> panels, double top,
                   double width) {
  constexpr double kBetweenPanels = 24;
  const double start = AfterNames(chart.schemes);
  double weights = 0;
  for (const Panel& panel : panels) weights += panel.weight;
  const double unit = (width - Canvas::kMargin + kBetweenPanels - start) / weights;

  Rows rows{top, chart.schemes.size()};
  std::vector<double> edges{start};
  for (const Panel& panel : panels) {
    const double left = width < kWideChart ? Canvas::kMargin : edges.back();
    edges.push_back(edges.back() + unit * panel.weight);
    rows.top = std::max(
        rows.top,
        canvas.Paragraph(left, top, edges.back() - kBetweenPanels - left, panel.title) + 4);
  }
  for (size_t row = 0; row < rows.count; ++row) {
    if (row % 2 == 0) canvas.Box(0, rows.y(row) - kRowHeight / 2, width, kRowHeight, "#f6f8fa", "");
    canvas.Text(start - kGap, rows.y(row), MarkedName(chart.schemes[row]), "end");
  }
  for (size_t i = 0; i < panels.size(); ++i) {
    DrawPanel(canvas, panels[i], chart.one_scale ? chart.panels : panels.subspan(i, 1), rows,
              edges[i], edges[i + 1] - kBetweenPanels);
  }
  return rows.bottom() + kRowHeight + kGap;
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

std::string Draw(const BarChart& chart, double width) {
  Canvas canvas(width, chart.title, chart.legend);
  const size_t abreast = width < kWideChart ? 1 : chart.panels.size() == 4 ? 2 : 3;
  double top = canvas.top();
  for (std::span rest(chart.panels); !rest.empty();) {
    const size_t count = std::min(abreast, rest.size());
    top = DrawAbreast(canvas, chart, rest.first(count), top, width);
    rest = rest.subspan(count);
  }
  return canvas.Finish(top - 4, TiersNote(chart.schemes) + chart.note);
}

std::string Draw(const ShareChart& chart, double width) {
  // Okabe and Ito's colours, which colour-blind readers can tell apart.
  static constexpr std::string_view kColours[] = {"#0072b2", "#e69f00", "#009e73", "#d55e00",
                                                  "#cc79a7"};
  std::vector<LegendEntry> legend;
  legend.reserve(chart.parts.size());
  for (const std::string& part : chart.parts) {
    legend.push_back({{kColours[legend.size() % std::size(kColours)], Shape::kSquare}, part});
  }
  Canvas canvas(width, chart.title, legend);
  const auto schemes = std::views::transform(chart.rows, &ShareRow::facts);
  const Rows rows{canvas.top(), chart.rows.size()};
  const double left = AfterNames(schemes);
  const double span = width - Canvas::kMargin - TextWidth("0.00 ms") - kGap - left;
  for (int percent = 0; percent <= 100; percent += width < kWideChart ? 50 : 25) {
    rows.Tick(canvas, left + span * percent / 100, fmt::format("{}%", percent));
  }
  for (size_t i = 0; i < rows.count; ++i) {
    const ShareRow& row = chart.rows[i];
    canvas.Text(left - kGap, rows.y(i), MarkedName(row.facts), "end");
    canvas.Text(width - Canvas::kMargin, rows.y(i), row.figure, "end");
    const double sum = std::accumulate(row.times.begin(), row.times.end(), 0.0);
    double x = left;
    for (size_t part = 0; part < std::min(row.times.size(), legend.size()); ++part) {
      if (row.times[part] <= 0) continue;
      const double length = span * row.times[part] / sum;
      canvas.Box(x, rows.y(i) - 6, length, 12, legend[part].marker.colour,
                 row.facts.scheme + ", " + chart.parts[part] + ": " + TimeText(row.times[part]));
      x += length;
    }
  }
  return canvas.Finish(rows.bottom() + kRowHeight + 4, TiersNote(schemes));
}

std::string Draw(const ScatterChart& chart, double width) {
  const std::vector<Spot>& spots = chart.spots;
  std::vector<LegendEntry> legend;
  for (const Strength& strength : kStrengths) legend.push_back(strength.look);
  legend.push_back(kClassicalLook);
  legend.insert(legend.end(), std::begin(kTierLooks), std::end(kTierLooks));
  Canvas canvas(width, chart.title, legend);
  const double height = std::clamp(200.0 + 10 * spots.size(), 260.0, 640.0);
  const Area plot{70, canvas.top(), width - Canvas::kMargin, canvas.top() + height};

  std::vector<double> bytes;
  std::vector<double> times;
  for (const Spot& spot : spots) {
    bytes.push_back(spot.bytes);
    times.push_back(spot.time_us);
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
  taken.reserve(spots.size());
  for (const Spot& spot : spots) {
    taken.push_back(
        {x(spot.bytes) - 5, y(spot.time_us) - 5, x(spot.bytes) + 5, y(spot.time_us) + 5});
  }
  for (const Spot& spot : spots) {
    PlaceLabel(canvas, x(spot.bytes), y(spot.time_us), MarkedName(spot.facts), plot, taken);
  }
  for (const Spot& spot : spots) {
    canvas.DrawMarker(x(spot.bytes), y(spot.time_us), SecurityMarker(spot.facts),
                      fmt::format("{}: {}, {:.0f} bytes, {} bits", spot.facts.scheme,
                                  TimeText(spot.time_us), spot.bytes, spot.facts.classical_bits));
  }
  return canvas.Finish(plot.bottom + kRowHeight + 4,
                       TiersNote(std::views::transform(spots, &Spot::facts)) +
                           (x.logarithmic() ? "Bytes are on a logarithmic scale. " : "") +
                           (y.logarithmic() ? "Time is on a logarithmic scale." : ""));
}

}  // namespace pqkx::lab
