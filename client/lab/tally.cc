#include "lab/tally.h"

#include <algorithm>

namespace pqkx::lab {
namespace {

double UntilAliceHasKey(const Phases& p) { return p.connect + p.keygen + p.wait + p.decaps; }
double UntilBothKnow(const Phases& p) { return UntilAliceHasKey(p) + p.confirm; }

Summary RankFailuresLast(const std::vector<Outcome>& outcomes, double (*time)(const Phases&)) {
  double longest = 0;
  for (const Outcome& outcome : outcomes) longest = std::max(longest, time(outcome.phases));
  std::vector<double> samples;
  samples.reserve(outcomes.size());
  for (const Outcome& outcome : outcomes) {
    samples.push_back(outcome.error ? longest : time(outcome.phases));
  }
  return Summarize(std::move(samples));
}

}  // namespace

void Tally::Add(Outcome outcome) {
  failures_in_a_row_ = outcome.error ? failures_in_a_row_ + 1 : 0;
  outcomes_.push_back(std::move(outcome));
}

void Tally::Finish(Clock::duration elapsed, HandshakeResult& row) const {
  row.count = outcomes_.size();
  for (const Outcome& outcome : outcomes_) {
    row.attempts += outcome.attempts;
    row.retries += std::max(outcome.attempts - 1, 0);
    row.message_bytes.sent += outcome.message_bytes.sent / row.count;
    row.message_bytes.received += outcome.message_bytes.received / row.count;
    if (!outcome.error) {
      row.key_id = outcome.key_id;
    } else if (row.failures++ == 0) {
      row.error = outcome.error->message();
    }
  }
  row.latency_us = RankFailuresLast(outcomes_, UntilBothKnow);
  row.alice_key_us = RankFailuresLast(outcomes_, UntilAliceHasKey);
  for (const auto phase :
       {&Phases::connect, &Phases::keygen, &Phases::wait, &Phases::decaps, &Phases::confirm}) {
    std::vector<double> samples;
    for (const Outcome& outcome : outcomes_) {
      if (!outcome.error) samples.push_back(outcome.phases.*phase);
    }
    row.phases_us.*phase = Summarize(std::move(samples)).p50;
  }
  const int successes = row.count - row.failures;
  row.per_second = successes == 0 ? 0 : successes * 1e6 / Microseconds(elapsed);
}

}  // namespace pqkx::lab
