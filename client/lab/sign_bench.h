// BLISS-I beside OpenSSL's signatures. pqkx itself signs nothing.
#pragma once

#include <vector>

#include "lab/results.h"
#include "lab/sampling.h"

namespace pqkx::lab {

inline constexpr Effort kSignEffort{
    .least = 5, .most = 2000, .time = std::chrono::milliseconds(250)};

// If `progress` stops the run, the schemes that had no turn are left out.
std::vector<SignResult> MeasureSignatures(const Effort& effort, Progress& progress);

}  // namespace pqkx::lab
