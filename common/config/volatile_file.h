#pragma once

#include <filesystem>

namespace pqkx::config {

// Whether a file is only in memory, and so ends with this boot: on a tmpfs or a RAM disk, or in an
// overlay whose upper layer is. Any doubt counts as no.
bool IsVolatile(const std::filesystem::path& file);

}  // namespace pqkx::config
