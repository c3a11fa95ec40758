// A run's results as tables of text, the same on a terminal and in a report.
#pragma once

#include <string>
#include <vector>

#include "lab/results.h"
#include "output/table.h"

namespace pqkx::lab {

struct Sheet {
  std::string title;
  std::vector<output::Column> columns;
  std::vector<std::vector<std::string>> rows;
};

std::vector<Sheet> Sheets(const Run& run);

// A sheet for each link on which a scheme retried, or was expected to. Sheets has these too.
std::vector<Sheet> RetrySheets(const std::vector<HandshakeResult>& rows);

// What the reader must know besides: failures, skipped rows, emulation, throttling.
std::vector<std::string> Caveats(const Run& run);

// Such as "Cortex-A72, aarch64, 4 cores, neon back end, limited to 0.25 cores and 64 MiB".
std::string MachineText(const Environment& environment);

// The link, pattern and concurrency: what rows must share to be compared.
std::string SettingText(const HandshakeResult& row);

// What "IK", "NK" or "NN" means, in plain words.
std::string_view PatternMeaning(std::string_view pattern);

std::string TimeText(double microseconds);
std::string MegabytesText(double megabytes);

// Such as "123 ms (95% interval 121 to 126 ms, from 20 samples)".
std::string EstimateText(double microseconds, const std::optional<Interval>& interval, int count);

std::string TerminalText(const Sheet& sheet);

// The machine, the sheets and the caveats.
std::string TerminalText(const Run& run);

}  // namespace pqkx::lab
