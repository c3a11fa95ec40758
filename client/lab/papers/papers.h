// The experiments of the papers that pqkx implements, run again on this machine.
#pragma once

#include <optional>
#include <vector>

#include "lab/papers/evidence.h"
#include "lab/sampling.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {

Paper FmmaPaper();
Paper NtruRobustPaper();
Paper MlwrPaper();
std::vector<Paper> UsabilityThesisTables();
Paper PiStudyPaper();

// `count` samples of everything; if none, as many as `bench kem` and `bench arith` take.
Result<Evidence> GatherEvidence(const Catalog& catalog, std::optional<int> count,
                                Progress& progress);

std::vector<Finding> JudgePapers(const Evidence& evidence);

}  // namespace pqkx::lab
