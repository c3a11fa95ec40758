// The measuring of one row of `bench handshake`.
#pragma once

#include <mutex>
#include <optional>

#include "lab/relay.h"
#include "lab/tally.h"
#include "pqkx/client/connection.h"

namespace pqkx::lab {

class Series {
 public:
  struct Setup {
    client::Address daemon;
    client::HandshakeOptions options;  // No KEM means the empty call.
    EmulatedLink link;
    std::string_view connection;
    int concurrency = 1;  // Each has a thread and a connection.
    Effort effort;
  };

  explicit Series(Setup setup) : setup_(std::move(setup)) {}

  // Measures on new connections until `share` of the effort, from 0 to 1, has been spent in all.
  void TakeTurn(double share, Progress& progress);

  // Too many have failed in a row, so it takes no more turns.
  bool gave_up() const;

  // Its scheme takes so much computing that it would delay a row beside it.
  bool slow() const { return setup_.options.kem && setup_.options.kem->info().slow; }

  std::string name() const;
  HandshakeResult Row() const;  // Of the calls that have ended. Any thread may ask.

 private:
  struct Turn;

  void Measure(double share, const Relay* relay, Progress& progress);
  void Work(Turn& turn);
  bool TakeTicket(Turn& turn);
  void Record(Turn& turn, Outcome outcome);
  void CountFraming();

  const Setup setup_;
  mutable std::mutex mutex_;
  int turns_ = 0;
  int tickets_ = 0;
  Tally tally_;
  Clock::duration elapsed_{};
  std::optional<Relay::Counts> relayed_;
  std::optional<Traffic> framing_;  // On a direct link: what gRPC adds to one call's messages.
};

}  // namespace pqkx::lab
