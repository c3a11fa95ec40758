// What a benchmark run yields. docs/measuring.md describes each field; schema.h names it in files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lab/emulated_link.h"
#include "lab/environment.h"
#include "lab/sampling.h"
#include "pqkx/kem.h"
#include "pqkx/liboqs.h"

namespace pqkx::lab {

// Copied from the catalog, so that a report needs nothing but its files.
struct SchemeRating {
  static SchemeRating Of(const KemInfo& info) {
    return {info.name, std::string(Name(info.tier)), info.classical_bits, info.quantum_bits,
            liboqs::SupersededBy(info.name)};
  }

  std::string scheme;
  std::string tier;
  int classical_bits = 0;
  int quantum_bits = 0;
  std::optional<std::string> superseded_by;
};

struct KemResult : SchemeRating {
  std::string backend;
  int count = 0;
  int failures = 0;  // Exchanges in which the two secrets differed.
  Timing keygen;
  Timing encaps;  // From the public key's bytes.
  Timing decaps;
  Timing exchange;

  // With keys that were made and parsed beforehand. None if a key serves only once.
  struct Reused {
    Timing encaps;
    Timing decaps;
  };
  std::optional<Reused> reused;

  int64_t public_key_bytes = 0;
  int64_t ciphertext_bytes = 0;
  int64_t secret_key_bytes = 0;
  int64_t shared_secret_bytes = 0;
  int64_t stack_bytes = 0;
  int64_t heap_bytes = 0;
  int64_t random_bytes = 0;
};

// In microseconds.
struct Phases {
  double connect = 0;
  double keygen = 0;
  double wait = 0;
  double decaps = 0;
  double confirm = 0;
};

// Means for one handshake, as Alice sees them.
struct Traffic {
  double sent = 0;
  double received = 0;

  double total() const { return sent + received; }
};

// In place of a scheme's name: a call that carries nothing, which is the cost of gRPC and the link.
inline constexpr std::string_view kEmptyCall = "empty-call";
inline constexpr std::string_view kWarm = "warm";
inline constexpr std::string_view kCold = "cold";

// Each is none if the samples were too few.
struct LatencyIntervals {
  std::optional<Interval> p50;
  std::optional<Interval> p95;
  std::optional<Interval> p99;
};

// What failed reconciliations cost a scheme that is expected to have them, or had some.
struct RetryCost {
  std::string computed_rate;      // For one Offer, as in the catalog.
  Interval per_million_interval;  // Of the counted rate: retries in a million attempts.
  Summary first_try_us;           // The handshakes that needed no retry,
  Summary retried_us;             // and those that did.
};

// In both directions, over the whole row.
struct PacketCount {
  int64_t sent = 0;
  int64_t lost = 0;
};

struct HandshakeResult : SchemeRating {
  std::optional<Interval> MedianInterval() const {
    return latency_interval_us ? latency_interval_us->p50 : lab::MedianInterval(latency_us, count);
  }

  std::string pattern;
  std::string connection;  // kWarm or kCold.
  EmulatedLink link;
  int concurrency = 1;
  int count = 0;  // Failures included.
  int failures = 0;
  int attempts = 0;
  int retries = 0;
  std::optional<std::string> error;   // Of the first failure.
  std::optional<std::string> key_id;  // Of the last success.
  Summary latency_us;                 // Until both sides know that they hold the key.
  Summary alice_key_us;
  Phases phases_us;  // Medians.
  Traffic message_bytes;
  std::optional<Traffic> wire_bytes;  // All that crossed the socket.
  double per_second = 0;
  std::optional<LatencyIntervals> latency_interval_us;  // None in a file of release 0.1.
  std::optional<RetryCost> retry_cost;

  // Only on a link that carries packets. With headers, acknowledgements and what was lost.
  std::optional<Traffic> ip_bytes;
  std::optional<PacketCount> packets;
};

struct ArithResult {
  std::string experiment;  // The rows of one experiment compute the same values.
  std::string method;
  std::string backend;
  double time_ns = 0;  // The median.
  double iqr_ns = 0;
  std::optional<int> count;  // Both none in a file of release 0.1.
  std::optional<Interval> interval_ns;
};

struct SignResult {
  std::string scheme;
  int count = 0;  // Of signatures.
  int keys = 0;
  Timing keygen;
  Timing sign;
  Timing verify;
  int64_t public_key_bytes = 0;
  int64_t signature_bytes = 0;
  std::optional<int> nist_category;  // As liboqs claims it.
  std::optional<std::string> superseded_by;
};

// One claim of a paper, beside what was measured here.
struct Finding {
  std::string paper;
  std::string claim;
  std::string unit;  // Of both figures: "x" for a ratio, "us" or "bytes".
  std::optional<double> published;
  std::optional<double> measured;
  std::string verdict;
  std::string detail;
};

struct Skipped {
  std::string scheme;
  std::string reason;
};

struct Daemon {
  std::string address;
  std::string version;
};

struct Run {
  using Results =
      std::variant<std::vector<KemResult>, std::vector<HandshakeResult>, std::vector<ArithResult>,
                   std::vector<Finding>, std::vector<SignResult>>;

  // The processor or a link was emulated.
  bool emulated() const;

  std::string label;
  std::string started;  // UTC, in ISO 8601.
  bool interrupted = false;
  Environment environment;
  std::optional<Daemon> daemon;
  Results results;
  std::vector<Skipped> skipped;
};

// The `bench` command that yields each alternative of Run::Results.
inline constexpr std::string_view kKinds[] = {"kem", "handshake", "arith", "papers", "sign"};

inline bool Run::emulated() const {
  bool any = environment.emulation.has_value();
  if (const auto* rows = std::get_if<std::vector<HandshakeResult>>(&results)) {
    for (const HandshakeResult& row : *rows) any |= row.link.emulated;
  }
  return any;
}

}  // namespace pqkx::lab
