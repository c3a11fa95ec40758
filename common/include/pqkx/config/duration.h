// Lengths of time as people write them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::config {

// Such as "50ms", "1.5s", "2 min" or "1h30m". A unit is us, ms, s, m, h or d, and only "0" may
// omit it. At most a year.
Result<std::chrono::microseconds> ParseDuration(std::string_view text);

// Exact, in the largest of s, ms and us that divides it. ParseDuration reads it back.
std::string DurationText(std::chrono::microseconds duration);

}  // namespace pqkx::config
