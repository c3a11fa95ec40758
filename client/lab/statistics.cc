#include "lab/statistics.h"

#include <algorithm>
#include <numeric>

namespace pqkx::lab {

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

}  // namespace pqkx::lab
