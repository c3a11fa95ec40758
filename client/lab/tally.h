// The handshakes of one row of results, gathered into its figures.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/results.h"

namespace pqkx::lab {

// One handshake, or one empty call.
struct Outcome {
  std::optional<Error> error;
  Phases phases;  // Up to the failure, if it failed.
  int attempts = 0;
  Traffic message_bytes;
  std::optional<std::string> key_id;
};

// A failure rate as the catalog writes it, such as "2^-10" or "0". None if it is neither.
std::optional<double> ParseFailureRate(std::string_view text);

class Tally {
 public:
  void Add(Outcome outcome);

  int failures_in_a_row() const { return failures_in_a_row_; }

  // Fills in the counts, times and message bytes. In the percentiles a failure takes the longest
  // time seen, so that failing quickly cannot improve them.
  void Finish(Clock::duration elapsed, HandshakeResult& row) const;

  // For a finished `row`, whose scheme has `computed_rate`. None if it had no retry, and the rate
  // is too small for any run to see one.
  std::optional<RetryCost> CostOfRetries(const HandshakeResult& row,
                                         const std::string& computed_rate) const;

 private:
  std::vector<Outcome> outcomes_;
  int failures_in_a_row_ = 0;
};

}  // namespace pqkx::lab
