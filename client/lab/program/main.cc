// pqkx-lab, which `pqkx bench` and `pqkx report` start with their own command line.
#include "cli/lab.h"
#include "lab/program/commands.h"

int main(int argc, char** argv) {
  namespace cli = pqkx::cli;
  namespace lab = pqkx::lab;
  const auto with = [](cli::Command command, auto run) {
    command.run = run;
    return command;
  };
  const std::vector commands{with(cli::BenchKemCommand(), lab::BenchKem),
                             with(cli::BenchHandshakeCommand(), lab::BenchHandshake),
                             with(cli::BenchArithCommand(), lab::BenchArith),
                             with(cli::BenchPapersCommand(), lab::BenchPapers),
                             with(cli::BenchSignCommand(), lab::BenchSign),
                             with(cli::ReportCommand(), lab::Report)};
  return cli::RunCommandLine(commands, argc, argv);
}
