// The report: one HTML page, with no script and nothing to fetch.
#pragma once

#include <string>
#include <vector>

#include "lab/report/comparison.h"
#include "lab/sheets.h"

namespace pqkx::lab {

// The fastest scheme that meets `requirement` in each ranking, and the next.
Sheet FastestSheet(const std::vector<Ranking>& rankings, const Requirement& requirement);

// The page opens on `requirement`, and its reader can choose others.
std::string ReportPage(const std::vector<Device>& devices, const Requirement& requirement);

}  // namespace pqkx::lab
