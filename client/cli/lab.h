// The commands that pqkx describes and pqkx-lab carries out. That is a program apart because it
// replaces operator new and OpenSSL's allocator, which must not happen in one that handles keys.
#pragma once

#include "cli/command.h"

namespace pqkx::cli {

Command BenchKemCommand();
Command BenchHandshakeCommand();
Command BenchArithCommand();
Command BenchPapersCommand();
Command BenchSignCommand();
Command ReportCommand();

inline int StartLab(const Arguments& arguments) { return StartProgram("pqkx-lab", arguments); }

}  // namespace pqkx::cli
