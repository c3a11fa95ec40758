// Which back ends this processor runs, and which one to use.
#pragma once

#include <vector>

#include "kem/scheme.h"

namespace pqkx {

// Portable first, and fastest last.
const std::vector<const Backend*>& RunnableBackends();

// An index into them: the fastest, unless PQKX_BACKEND names another.
Result<size_t> ChosenBackend();

}  // namespace pqkx
