#include "lab/sampling.h"

#include <algorithm>
#include <vector>

namespace pqkx::lab {

double Effort::Share(int samples, Clock::duration spent) const {
  const double of_time = spent >= time ? 1 : Microseconds(spent) / Microseconds(time);
  const double taken = samples;
  return std::max(taken / most, std::min(taken / least, of_time));
}

void TakeTurns(std::span<const Contestant> contestants, const Effort& effort, Progress& progress) {
  constexpr int kRounds = 8;
  std::vector<int> samples(contestants.size());
  std::vector<Clock::duration> spent(contestants.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      const double done = (round + static_cast<double>(i) / contestants.size()) / kRounds;
      progress.Show(done, contestants[i].name);
      while (effort.Share(samples[i], spent[i]) * kRounds < round + 1) {
        if (progress.stopped()) return;
        const Clock::time_point start = Clock::now();
        contestants[i].sample();
        spent[i] += Clock::now() - start;
        ++samples[i];
      }
    }
  }
}

}  // namespace pqkx::lab
