// The SVG that the charts are drawn with. All text passes through Escaped.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pqkx::lab {

// Safe as the text of an HTML or SVG element, and in a quoted attribute.
std::string Escaped(std::string_view text);

// A generous guess, since the reader's fonts are unknown.
double TextWidth(std::string_view text);

// `text`, ending in an ellipsis if it would be wider than `width`.
std::string Shortened(std::string text, double width);

enum class Shape { kCircle, kDiamond, kSquare, kCross, kArrow };

struct Marker {
  std::string_view colour;
  Shape shape = Shape::kCircle;
};

struct LegendEntry {
  Marker marker;
  std::string text;
};

// Maps positive values to positions from `from` to `to`: linearly from zero, or logarithmically if
// they span more than a factor of 10.
class Axis {
 public:
  Axis(std::span<const double> values, double from, double to);
  static Axis Linear(double most, double from, double to) { return {{&most, 1}, from, to}; }

  double operator()(double value) const;
  bool logarithmic() const { return low_ > 0; }
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  double from_;
  double to_;
  double low_ = 0;
  double high_ = 1;
  std::vector<double> ticks_;
};

class Canvas {
 public:
  static constexpr double kMargin = 12;
  static constexpr double kLineHeight = 18;
  static constexpr std::string_view kInk = "#1f2328";
  static constexpr std::string_view kFaintInk = "#59636e";
  static constexpr std::string_view kRule = "#d8dde3";

  // Draws the title and the legend.
  Canvas(double width, std::string title, std::span<const LegendEntry> legend);

  // Where the plot may begin.
  double top() const { return top_; }

  // `y` is the middle of the line. `anchor` is "start", "middle" or "end".
  void Text(double x, double y, std::string_view text, std::string_view anchor = "start",
            std::string_view colour = kInk);
  // Breaks `text` into a few lines, from `top` down, and returns where they end.
  double Paragraph(double x, double top, double width, std::string_view text,
                   std::string_view colour = kInk);
  double Heading(double x, double top, double width, std::string_view text);
  void Line(double x1, double y1, double x2, double y2, std::string_view colour = kRule);
  void Box(double x, double y, double width, double height, std::string_view colour,
           std::string_view tooltip);
  void DrawMarker(double x, double y, Marker marker, std::string_view tooltip);

  // The <svg> element, with `footnote` below `bottom`.
  std::string Finish(double bottom, std::string_view footnote);

 private:
  double width_;
  double top_ = kMargin;
  std::string title_;
  std::string body_;
};

}  // namespace pqkx::lab
