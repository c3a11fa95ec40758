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

class Tally {
 public:
  void Add(Outcome outcome);

  int failures_in_a_row() const { return failures_in_a_row_; }

  // Fills in the counts, times and message bytes. In the percentiles a failure takes the longest
  // time seen, so that failing quickly cannot improve them.
  void Finish(Clock::duration elapsed, HandshakeResult& row) const;

 private:
  std::vector<Outcome> outcomes_;
  int failures_in_a_row_ = 0;
};

}  // namespace pqkx::lab
