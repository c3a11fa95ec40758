#include <cstdlib>

#include "cli/command.h"

int main(int argc, char** argv) {
  namespace cli = pqkx::cli;
  if (std::getenv("GRPC_TRACE") != nullptr) cli::Note("GRPC_TRACE is set: gRPC may print keys");
  return cli::RunCommandLine(cli::AllCommands(), argc, argv);
}
