// The system's users and groups, as people name them.
#pragma once

#include <cstdint>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::config {

// A name, or a number, which need not be in the system's lists: a container's seldom is.
Result<uint32_t> ParseUser(std::string_view text);
Result<uint32_t> ParseGroup(std::string_view text);

// No user or group has it, so no application admits it.
inline constexpr uint32_t kUnmappedId = UINT32_MAX;

// In a user namespace, the kernel reports every user or group that is not mapped under one number,
// usually 65534. These give kUnmappedId for that number, since it may then be anybody.
uint32_t MappedUser(uint32_t reported);
uint32_t MappedGroup(uint32_t reported);

}  // namespace pqkx::config
