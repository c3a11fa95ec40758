// The system's users and groups, as people name them.
#pragma once

#include <cstdint>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::config {

// A name, or a number, which need not be in the system's lists: a container's seldom is.
Result<uint32_t> ParseUser(std::string_view text);
Result<uint32_t> ParseGroup(std::string_view text);

}  // namespace pqkx::config
