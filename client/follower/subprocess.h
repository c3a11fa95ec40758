#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "pqkx/secret.h"

namespace pqkx::follower {

// Runs a program from the PATH, with no shell, and returns the first 4,096 bytes of its standard
// output. Input and output may be secret, and as much of `input` is there before it starts. A
// service that it leaves running is not waited for, and what that writes is discarded.
//
// A failure quotes the first line of standard error. kDeadlineExceeded if the program, and what
// it started, had to be killed.
Result<SecretBytes> RunProgram(const std::vector<std::string>& command, ByteView input,
                               std::chrono::microseconds timeout);

}  // namespace pqkx::follower
