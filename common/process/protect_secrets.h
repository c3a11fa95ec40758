// Keeps the secrets of a whole program off the disk and out of its libraries' logs.
#pragma once

namespace pqkx::process {

// Forbids core dumps, and drops the variables that make gRPC or OpenSSL write keys out. Call it
// before the program has a secret or a second thread.
void ForbidDumpsAndTraces();

// Locks the whole process in memory, each page as it is first used, if it may lock without limit.
// Otherwise it locks the secret heap and the stacks of the threads that use it, as far as the limit
// goes. Call it as early.
void KeepSecretsOutOfSwap();

}  // namespace pqkx::process
