#include "lab/report/canvas.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "output/table.h"

namespace pqkx::lab {
namespace {

constexpr double kLetterWidth = 6.8;
constexpr double kBetweenTicks = 52;  // Room for a label such as "250 ms".

bool StartsLetter(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : output::Printable(std::string(text))) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

double TextWidth(std::string_view text) {
  return kLetterWidth * std::ranges::count_if(text, StartsLetter);
}

std::string Shortened(std::string text, double width) {
  if (TextWidth(text) <= width) return text;
  size_t end = 0;
  for (double used = 2 * kLetterWidth; used <= width || !StartsLetter(text[end]); ++end) {
    if (StartsLetter(text[end])) used += kLetterWidth;
  }
  return text.substr(0, end) + "…";
}

Axis::Axis(std::span<const double> values, double from, double to) : from_(from), to_(to) {
  double least = HUGE_VAL;
  double most = 1e-3;
  for (const double value : values) {
    if (value > 0) least = std::min(least, std::max(value, 1e-3));
    most = std::max(most, value);
  }
  if (most > 10 * least) {
    low_ = least / 1.3;
    high_ = most * 1.3;
    const bool wide = std::abs(to - from) < 1.5 * kBetweenTicks * std::log10(high_ / low_);
    for (int power = std::floor(std::log10(low_)); power <= std::log10(high_); ++power) {
      for (const int digit : {1, 3}) {
        const double tick = digit * std::pow(10, power);
        if (tick >= low_ && tick <= high_ && (digit == 1 || !wide)) ticks_.push_back(tick);
      }
    }
    return;
  }
  high_ = most * 1.05;
  const double least_step = high_ * kBetweenTicks / std::max(std::abs(to - from), kBetweenTicks);
  const double decade = std::pow(10, std::floor(std::log10(least_step)));
  double step = decade;
  for (const int digit : {2, 5, 10}) {
    if (step < least_step && digit * decade <= high_) step = digit * decade;
  }
  for (int i = 0; i * step <= high_; ++i) ticks_.push_back(i * step);
}

double Axis::operator()(double value) const {
  const double share = logarithmic()
                           ? std::log(std::max(value, low_) / low_) / std::log(high_ / low_)
                           : value / high_;
  return from_ + share * (to_ - from_);
}

Canvas::Canvas(double width, std::string title, std::span<const LegendEntry> legend)
    : width_(width), title_(std::move(title)) {
  const double room = width - 2 * kMargin;
  top_ = Heading(kMargin, top_, room, title_) - kLineHeight;
  double x = width;
  for (const LegendEntry& entry : legend) {
    const std::string text = Shortened(entry.text, room - 30);
    if (x + 14 + TextWidth(text) > width - kMargin) {
      x = kMargin;
      top_ += kLineHeight + 2;
    }
    DrawMarker(x + 5, top_ + kLineHeight / 2, entry.marker, entry.text);
    Text(x + 14, top_ + kLineHeight / 2, text);
    x += 30 + TextWidth(text);
  }
  top_ += kLineHeight + 8;
}

void Canvas::Text(double x, double y, std::string_view text, std::string_view anchor,
                  std::string_view colour) {
  body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", x,
                       y + 4, anchor, colour, Escaped(text));
}

double Canvas::Paragraph(double x, double top, double width, std::string_view text,
                         std::string_view colour) {
  constexpr int kMostLines = 10;
  for (int line = 1; !text.empty(); ++line, top += kLineHeight) {
    size_t end = line < kMostLines ? text.find(' ') : text.npos;
    while (end != text.npos) {
      const size_t next = text.find(' ', end + 1);
      if (TextWidth(text.substr(0, next)) > width) break;
      end = next;
    }
    Text(x, top + kLineHeight / 2, Shortened(std::string(text.substr(0, end)), width), "start",
         colour);
    text = end == text.npos ? "" : text.substr(end + 1);
  }
  return top;
}

double Canvas::Heading(double x, double top, double width, std::string_view text) {
  body_ += "<g font-weight='600'>";
  const double bottom = Paragraph(x, top, width / 1.07, text);  // Bold letters are wider.
  body_ += "</g>";
  return bottom;
}

void Canvas::Line(double x1, double y1, double x2, double y2, std::string_view colour) {
  body_ +=
      fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='{}'/>\n", x1, y1, x2, y2, colour);
}

void Canvas::Box(double x, double y, double width, double height, std::string_view colour,
                 std::string_view tooltip) {
  body_ += fmt::format(
      "<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' "
      "fill='{}'><title>{}</title></rect>\n",
      x, y, width, height, colour, Escaped(tooltip));
}

void Canvas::DrawMarker(double x, double y, Marker marker, std::string_view tooltip) {
  // In the order of Shape, each from its centre.
  static constexpr std::string_view kOutlines[] = {
      "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
      "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
      "m-4-4h8v8h-8z",
      "m-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
      "m0-7.5l8 7.5l-8 7.5z",
  };
  body_ += fmt::format("<path d='M{:.1f} {:.1f}{}' fill='{}'><title>{}</title></path>\n", x, y,
                       kOutlines[static_cast<int>(marker.shape)], marker.colour, Escaped(tooltip));
}

std::string Canvas::Finish(double bottom, std::string_view footnote) {
  bottom = Paragraph(kMargin, bottom, width_ - 2 * kMargin, footnote, kFaintInk);
  return fmt::format(
      "<svg viewBox='0 0 {0:.0f} {1:.0f}' width='{0:.0f}' role='img' aria-label='{2}' "
      "font-family='system-ui, sans-serif' font-size='12'>\n"
      "<rect width='100%' height='100%' fill='#fff'/>\n{3}</svg>\n",
      width_, bottom + kMargin, Escaped(title_), body_);
}

}  // namespace pqkx::lab
