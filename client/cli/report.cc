// `pqkx report`, as help shows it. lab/program/report.cc carries it out.
#include "cli/lab.h"

namespace pqkx::cli {

Command ReportCommand() {
  return {"report",
          "Recommend a scheme for each link, in an HTML page, from results of `pqkx bench`",
          {{.name = "FILE", .help = "Result files", .required = true, .repeated = true},
           {"-o,--output", "FILE", "The page to write", "report.html"},
           {"--tier", "TIER", "Choose among this tier and better ones", "standard"},
           {"--bits", "N", "Choose among schemes at least this strong", "128"},
           {"--rotate", "TIME", "Reckon a month's data at this interval between keys", "1h"},
           {"--keepalive", "TIME",
            "And at this interval between pings, or off; otherwise the daemon's default"}},
          {"pqkx report pi.json laptop.json -o report.html",
           "pqkx report results/*.json --tier research --bits 180",
           "pqkx report lossy.json --rotate 10m --keepalive 60s"},
          StartLab};
}

}  // namespace pqkx::cli
