// pqkx-lab, which `pqkx bench` and `pqkx report` start with their own command line.
#include "cli/lab.h"
#include "common/process/protect_secrets.h"
#include "lab/program/commands.h"

int main(int argc, char** argv) {
  namespace cli = pqkx::cli;
  namespace lab = pqkx::lab;
  const auto with = [](cli::Command command, auto run) {
    command.run = run;
    return command;
  };
  // It alone may read the identity. The others make keys to throw away, and count the heap.
  const auto bench_handshake = [](const cli::Arguments& args) {
    pqkx::process::KeepSecretsOutOfSwap();
    return lab::BenchHandshake(args);
  };
  const std::vector commands{with(cli::BenchKemCommand(), lab::BenchKem),
                             with(cli::BenchHandshakeCommand(), bench_handshake),
                             with(cli::BenchArithCommand(), lab::BenchArith),
                             with(cli::BenchPapersCommand(), lab::BenchPapers),
                             with(cli::BenchSignCommand(), lab::BenchSign),
                             with(cli::ReportCommand(), lab::Report)};
  return cli::RunCommandLine(commands, argc, argv);
}
