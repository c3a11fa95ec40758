// The token that `pqkx join` is given.
#pragma once

#include <filesystem>

#include "cli/command.h"
#include "pqkx/config/token.h"

namespace pqkx::cli {

// From --token-file, a terminal or a pipe.
config::Token ReadToken(const Arguments& args);

// Deletes what a link leads to, and then the link. Throws if the secret remains anywhere.
void DeleteToken(const std::filesystem::path& path);

}  // namespace pqkx::cli
