#include "lab/report/html.h"

#include <fmt/core.h>

namespace pqkx::lab {

const std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pqkx report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 1100px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1, h2 { line-height: 1.25 }
h2 { margin-top: 1.8em; padding-bottom: .2em; border-bottom: 1px solid #d8dde3 }
svg { display: block; box-sizing: border-box; width: 100%; height: auto; margin: 1em 0 .4em }
svg, .card { border: 1px solid #d8dde3; border-radius: 6px }
.narrow { display: none; max-width: 520px }
@media (max-width: 799px) { .narrow { display: block } .wide { display: none } }
.choice { display: none; gap: 12px; margin: 1em 0;
          grid-template-columns: repeat(auto-fit, minmax(min(100%, 400px), 1fr)) }
.card { padding: 10px 14px }
.card p, .card ul { margin: .3em 0 }
.card ul { padding-left: 1.2em }
.card b { font-size: 20px; color: #00694d }
.card ul, .card .faint { font-size: 13px }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .4em 1.2em }
dt { font-weight: 600 }
dd { margin: 0 }
@media (max-width: 599px) { dl { display: block } dd { margin-bottom: .6em } }
.sheet { overflow-x: auto; margin: 0 0 1.2em }
h4 { margin: 1em 0 .3em; font-size: 13px }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 10px; text-align: left; border-bottom: 1px solid #eef1f4; overflow-wrap: normal }
th { color: #59636e; font-size: 11px }
.figure { text-align: right }
.figure, td:first-child { white-space: nowrap }
.faint { color: #59636e }
mark { background: #fff1c2; border-radius: 4px; padding: 0 5px; font-weight: 400; white-space: nowrap }
summary { cursor: pointer; margin: .4em 0; color: #0a5b94 }
input { position: absolute; opacity: 0 }
label, .asked { display: inline-block; margin: 3px 4px 3px 0 }
.asked { min-width: 8.5em }
@media (max-width: 599px) { .asked { width: 100% } }
label { padding: 2px 10px; border: 1px solid #d8dde3; border-radius: 14px; cursor: pointer }
input:checked + label { background: #1f2328; border-color: #1f2328; color: #fff }
input:focus-visible + label { outline: 2px solid #0072b2; outline-offset: 1px }
</style>
</head>
<body>
)";

std::string Element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, Escaped(text));
}

std::string Faint(std::string_view text) { return "<p class='faint'>" + Escaped(text) + "</p>\n"; }

std::string Section(std::string_view heading, const std::string& html) {
  return html.empty() ? "" : Element("h2", heading) + html;
}

std::string Folded(const std::string& summary_html, const std::string& html, bool open) {
  return fmt::format("<details{}><summary>{}</summary>\n{}</details>\n", open ? " open" : "",
                     summary_html, html);
}

std::string EmulatedBadge(bool emulated) { return emulated ? " <mark>emulated</mark>" : ""; }

std::string TierBadge(const std::string& tier) {
  const bool warns = tier == Name(Tier::kResearch) || tier == Name(Tier::kInsecure);
  return warns ? "<mark>" + tier + "</mark>" : Escaped(tier);
}

std::string SheetHtml(const Sheet& sheet) {
  const auto cell = [&](std::string_view tag, size_t column, const std::string& text) {
    const bool figure = sheet.columns[column].align == output::Align::kRight;
    return fmt::format("<{0}{1}>{2}</{0}>", tag, figure ? " class='figure'" : "", TierBadge(text));
  };
  std::string html = Element("h4", sheet.title) + "<div class='sheet'><table><tr>";
  for (size_t i = 0; i < sheet.columns.size(); ++i) html += cell("th", i, sheet.columns[i].heading);
  for (const auto& row : sheet.rows) {
    html += "</tr>\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) html += cell("td", i, row[i]);
  }
  return html + "</tr></table></div>\n";
}

}  // namespace pqkx::lab
