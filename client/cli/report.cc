// `pqkx report`, as help shows it. lab/program/report.cc carries it out.
#include "cli/lab.h"

namespace pqkx::cli {

Command ReportCommand() {
  return {"report",
          "Make one HTML page, with charts, from the results of `pqkx bench`",
          {{.name = "FILE", .help = "Result files", .required = true, .repeated = true},
           {"-o,--output", "FILE", "The page to write", "report.html"},
           {"--tier", "TIER", "Choose the fastest among this tier and better ones", "standard"},
           {"--bits", "N", "Choose the fastest among schemes at least this strong", "128"}},
          {"pqkx report pi.json laptop.json -o report.html",
           "pqkx report results/*.json --tier research --bits 180"},
          StartLab};
}

}  // namespace pqkx::cli
