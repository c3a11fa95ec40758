// What a handshake with a real daemon costs, from end to end.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "lab/results.h"
#include "lab/sampling.h"
#include "lab/series.h"
#include "pqkx/client/connection.h"

namespace pqkx::lab {

struct HandshakePlan {
  client::Address address;
  client::HandshakeOptions options;  // All but the KEM. The timeout grows by what a link adds.
  bool trusts_daemon = false;        // Takes whatever identity it shows as `options.bob`.
  std::vector<const Kem*> kems;      // If none, every one that the daemon allows.
  std::vector<EmulatedLink> links{EmulatedLink{}};
  std::vector<std::string_view> connections{kWarm, kCold};
  std::optional<int> count;  // For each row. If none, about 20 seconds' worth, or enough to judge.
  int concurrency = 1;
};

class HandshakeBench {
 public:
  // The empty call and x25519 are always among the rows. Fails before it measures if the daemon is
  // out of reach, is not the one expected, or does not allow a scheme of the plan; a later failure
  // is counted in its row.
  Status Measure(HandshakePlan plan, Progress& progress);

  // Fills in `run`'s daemon, results and skipped rows, as far as they go. Another thread may call
  // it while Measure waits for a call.
  void Report(Run& run) const;

 private:
  mutable std::mutex mutex_;
  std::optional<Daemon> daemon_;
  std::vector<Skipped> skipped_;
  std::deque<Series> all_;
  Status reachable_;
};

}  // namespace pqkx::lab
