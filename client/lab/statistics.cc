#include "lab/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <numeric>
#include <ranges>

namespace pqkx::lab {
namespace {

constexpr double kEachTail = 0.025;

// In plain doubles, since `long double` is emulated on arm64.
using Binomial = boost::math::binomial_distribution<
    double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

// The greatest rank whose sample is below the quantile `share` in all but kEachTail of runs, or 0.
// The number of samples below it is binomial.
int RankBelow(int count, double share) {
  const Binomial below(count, share);
  return *std::ranges::partition_point(std::views::iota(0, count + 1),
                                       [&](int rank) { return cdf(below, rank) <= kEachTail; });
}

std::vector<double> Sorted(std::span<const double> samples) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

double Percentile(std::span<const double> sorted, int percent) {
  if (sorted.empty()) return 0;
  // In integers, since 0.07 * 100 in floating point would round up to rank 8.
  const size_t rank = (sorted.size() * percent + 99) / 100;
  return sorted[std::clamp<size_t>(rank, 1, sorted.size()) - 1];
}

Summary Summarize(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  return {.min = samples.front(),
          .p25 = Percentile(samples, 25),
          .p50 = Percentile(samples, 50),
          .p75 = Percentile(samples, 75),
          .p95 = Percentile(samples, 95),
          .p99 = Percentile(samples, 99),
          .max = samples.back(),
          .mean = std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size()};
}

std::optional<Interval> PercentileInterval(std::span<const double> samples, int percent) {
  const int count = samples.size();
  if (count < kLeastForAnInterval) return std::nullopt;
  const int from_bottom = RankBelow(count, percent / 100.0);
  const int from_top = RankBelow(count, 1 - percent / 100.0);
  if (from_bottom == 0 || from_top == 0) return std::nullopt;
  const std::vector<double> sorted = Sorted(samples);
  Interval interval{sorted[from_bottom - 1], sorted[count - from_top]};

  // Ranks take the samples to be independent, but a machine's speed drifts. So the interval also
  // covers the figure of each sixth of the run, where those have ten samples on either side of it.
  const int stretch = count / kLeastForAnInterval;
  if (stretch * std::min(percent, 100 - percent) < 10 * 100) return interval;
  for (int i = 0; i < kLeastForAnInterval; ++i) {
    const double figure = Percentile(Sorted(samples.subspan(i * stretch, stretch)), percent);
    interval = {std::min(interval.low, figure), std::max(interval.high, figure)};
  }
  return interval;
}

std::optional<Interval> MedianInterval(const Summary& summary, int count) {
  if (count < kLeastForAnInterval) return std::nullopt;
  if (count < kLeastForQuartiles) return Interval{summary.min, summary.max};
  return Interval{summary.p25, summary.p75};
}

Interval ChanceInterval(int events, int trials) {
  return {Binomial::find_lower_bound_on_p(trials, events, kEachTail),
          Binomial::find_upper_bound_on_p(trials, events, kEachTail)};
}

}  // namespace pqkx::lab
