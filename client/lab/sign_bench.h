// BLISS-I beside OpenSSL's signatures, and those of liboqs. pqkx itself signs nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lab/results.h"
#include "lab/sampling.h"

namespace pqkx::lab {

inline constexpr Effort kSignEffort{
    .least = 5, .most = 2000, .time = std::chrono::milliseconds(250)};

std::vector<std::string> SignatureNames();

// The names that the words are, or else begin. Each word must find one.
Result<std::vector<std::string>> FindSignatures(std::span<const std::string> words);

// If `progress` stops the run, the schemes that had no turn are left out.
std::vector<SignResult> MeasureSignatures(std::span<const std::string> names, const Effort& effort,
                                          Progress& progress);

}  // namespace pqkx::lab
