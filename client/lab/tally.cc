#include "lab/tally.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace pqkx::lab {
namespace {

double UntilAliceHasKey(const Phases& p) { return p.connect + p.keygen + p.wait + p.decaps; }
double UntilBothKnow(const Phases& p) { return UntilAliceHasKey(p) + p.confirm; }

std::vector<double> RankFailuresLast(const std::vector<Outcome>& outcomes,
                                     double (*time)(const Phases&)) {
  double longest = 0;
  for (const Outcome& outcome : outcomes) longest = std::max(longest, time(outcome.phases));
  std::vector<double> samples;
  samples.reserve(outcomes.size());
  for (const Outcome& outcome : outcomes) {
    samples.push_back(outcome.error ? longest : time(outcome.phases));
  }
  return samples;
}

}  // namespace

std::optional<double> ParseFailureRate(std::string_view text) {
  if (text == "0") return 0;
  if (!text.starts_with("2^-")) return std::nullopt;
  double exponent = 0;
  const auto [rest, error] = std::from_chars(text.data() + 2, text.data() + text.size(), exponent);
  return error == std::errc() ? std::optional(std::exp2(exponent)) : std::nullopt;
}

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
  const std::vector<double> latencies = RankFailuresLast(outcomes_, UntilBothKnow);
  row.latency_us = Summarize(latencies);
  row.latency_interval_us = {PercentileInterval(latencies, 50), PercentileInterval(latencies, 95),
                             PercentileInterval(latencies, 99)};
  row.alice_key_us = Summarize(RankFailuresLast(outcomes_, UntilAliceHasKey));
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

std::optional<RetryCost> Tally::CostOfRetries(const HandshakeResult& row,
                                              const std::string& computed_rate) const {
  constexpr double kMillion = 1e6;
  if (row.retries == 0 && ParseFailureRate(computed_rate) < 1 / kMillion) return std::nullopt;
  std::vector<double> first_try;
  std::vector<double> retried;
  for (const Outcome& outcome : outcomes_) {
    if (outcome.error) continue;
    (outcome.attempts > 1 ? retried : first_try).push_back(UntilBothKnow(outcome.phases));
  }
  const Interval rate = ChanceInterval(row.retries, row.attempts);
  return RetryCost{computed_rate,
                   {kMillion * rate.low, kMillion * rate.high},
                   Summarize(std::move(first_try)),
                   Summarize(std::move(retried))};
}

}  // namespace pqkx::lab
