#pragma once

#include "cli/command.h"

namespace pqkx::cli {

// As help shows it. pqkx-gateway carries it out.
Command GatewayCommand();

}  // namespace pqkx::cli
