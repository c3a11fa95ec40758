// Order statistics. Every figure that pqkx prints is a sample that was really observed.
#pragma once

#include <chrono>
#include <span>
#include <vector>

namespace pqkx::lab {

using Clock = std::chrono::steady_clock;

inline double Microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

// By nearest rank: the least sample that `percent` of them do not exceed. 0 if there are none.
double Percentile(std::span<const double> sorted, int percent);

struct Summary {
  double min = 0;
  double p25 = 0;
  double p50 = 0;
  double p75 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
  double mean = 0;

  // The interquartile range: the spread of the middle half of the samples.
  double iqr() const { return p75 - p25; }
};

// All zero if there are no samples.
Summary Summarize(std::vector<double> samples);

}  // namespace pqkx::lab
