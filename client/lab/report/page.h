// The report: one HTML page, with no script and nothing to fetch.
#pragma once

#include <string>
#include <vector>

#include "lab/report/choice.h"

namespace pqkx::lab {

// The page opens on `requirement`, and its reader can choose others.
std::string ReportPage(const std::vector<Device>& devices, const Requirement& requirement,
                       const DataPlan& plan = {});

}  // namespace pqkx::lab
