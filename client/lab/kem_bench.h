// What each scheme costs by itself, with no network.
#pragma once

#include <span>
#include <vector>

#include "lab/results.h"
#include "lab/sampling.h"
#include "pqkx/kem.h"

namespace pqkx::lab {

inline constexpr Effort kKemEffort{
    .least = 5, .most = 2000, .time = std::chrono::milliseconds(250)};

// If `progress` stops the run, the schemes that had no turn are left out.
std::vector<KemResult> MeasureKems(std::span<const Kem* const> kems, std::string_view backend,
                                   const Effort& effort, Progress& progress);

}  // namespace pqkx::lab
