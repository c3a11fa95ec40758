// Made-up results, for the tests of what reads them.
#pragma once

#include "lab/results.h"

namespace pqkx::lab {

inline HandshakeResult SampleRow(SchemeRating facts, double p50_us, const char* link = "direct") {
  HandshakeResult row{std::move(facts), "NN", std::string(kWarm), FindLink(link).value()};
  row.count = row.attempts = 100;
  row.latency_us = {.p50 = p50_us, .p95 = 2 * p50_us, .p99 = 3 * p50_us, .max = 4 * p50_us};
  row.latency_interval_us = LatencyIntervals{Interval{0.99 * p50_us, 1.01 * p50_us}};
  row.phases_us = {.keygen = p50_us / 4, .wait = p50_us / 2, .confirm = p50_us / 4};
  row.wire_bytes = Traffic{1300, 1200.5};
  return row;
}

inline Run SampleRun(const std::string& label, const char* link = "direct") {
  return {.label = label,
          .environment = {.host = "pi", .cores = 4, .limits = {.cpu_cores = 0.25}},
          .daemon = Daemon{"bob:7448", "1.0"},
          .results = std::vector{SampleRow({std::string(kEmptyCall)}, 50, link),
                                 SampleRow({"classic", "insecure", 128, 0}, 100, link),
                                 SampleRow({"small", "standard", 118, 107}, 200, link),
                                 SampleRow({"novel", "research", 229, 207}, 300, link),
                                 SampleRow({"large", "standard", 255, 232}, 500, link),
                                 SampleRow({"middle", "standard", 182, 165}, 400, link)},
          .skipped = {{"huge", "not allowed"}}};
}

inline std::vector<HandshakeResult>& RowsOf(Run& run) {
  return std::get<std::vector<HandshakeResult>>(run.results);
}

}  // namespace pqkx::lab
