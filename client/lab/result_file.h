// A run as JSON, which `pqkx report` reads back, and as CSV.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "lab/results.h"
#include "pqkx/result.h"

namespace pqkx::lab {

// Raised only when a field changes its meaning or goes. Readers ignore fields that they don't know.
inline constexpr int kFormatVersion = 1;

std::string ToJson(const Run& run);

// The error says what is wrong, and where.
Result<Run> ParseRun(std::string_view json);
Result<Run> LoadRun(const std::filesystem::path& path);

// RFC 4180, one line for each result. Text that a spreadsheet would run as a formula gets an
// apostrophe before it.
std::string ToCsv(const Run& run);

}  // namespace pqkx::lab
