#pragma once

#include <filesystem>

#include "pqkx/result.h"

namespace pqkx::follower {

// Whether renaming another file to that name would work, and would lose only an ordinary file.
Status CheckReplaceable(const std::filesystem::path& file);

}  // namespace pqkx::follower
