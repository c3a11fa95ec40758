// The pieces that the report's page is made of. Text is escaped, and a parameter named `html` is
// not.
#pragma once

#include <string>
#include <string_view>

#include "lab/report/charts.h"
#include "lab/sheets.h"

namespace pqkx::lab {

// All that comes before the content, with the style of everything below.
extern const std::string_view kPageStart;
inline constexpr std::string_view kPageEnd = "</body>\n</html>\n";

std::string Element(std::string_view tag, std::string_view text);
std::string Faint(std::string_view text);  // A paragraph.

// Nothing if `html` is empty.
std::string Section(std::string_view heading, const std::string& html);
std::string Folded(const std::string& summary_html, const std::string& html, bool open = false);

std::string EmulatedBadge(bool emulated);
std::string TierBadge(const std::string& tier);  // Highlighted if it is a warning.

std::string SheetHtml(const Sheet& sheet);

// The page's width decides which of the two shows.
std::string ChartHtml(const auto& chart) {
  return "<div class='wide'>" + Draw(chart, kWideChart) + "</div>\n<div class='narrow'>" +
         Draw(chart, kNarrowChart) + "</div>\n";
}

}  // namespace pqkx::lab
