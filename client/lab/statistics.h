// Order statistics, and how far to trust them. Every time that pqkx prints was really observed.
#pragma once

#include <chrono>
#include <optional>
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

// A confidence interval: one made in this way holds the true figure at least 95 times in 100.
struct Interval {
  double low = 0;
  double high = 0;
};

// The fewest samples that give a median an interval.
inline constexpr int kLeastForAnInterval = 6;
// From this many on, the quartiles are such an interval.
inline constexpr int kLeastForQuartiles = 20;

// For a percentile of `samples`, which are in the order that they were taken. It assumes nothing of
// their distribution. None if they are too few: 6 for the median, 72 for p95 and 368 for p99.
std::optional<Interval> PercentileInterval(std::span<const double> samples, int percent);

// For the median of `count` samples of which only `summary` was kept. Wider than they would give.
std::optional<Interval> MedianInterval(const Summary& summary, int count);

// For the chance of what happened `events` times in `trials`: Clopper and Pearson's.
Interval ChanceInterval(int events, int trials);

}  // namespace pqkx::lab
