// Many runs, sorted into what can be compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/results.h"

namespace pqkx::lab {

// The runs that one machine made under one label. If two measured the same thing, they are two
// devices, so that neither hides the other.
struct Device {
  bool emulated() const { return runs.front().environment.emulation.has_value(); }

  std::string name;  // Unique.
  std::vector<Run> runs;
};

std::vector<Device> GroupByDevice(std::vector<Run> runs);

// What one scheme cost.
struct Cost {
  SchemeRating facts;
  int count = 0;
  bool failed = false;               // At least once.
  double time_us = 0;                // The median,
  std::optional<Interval> interval;  // and how far to trust it.
  std::vector<double> parts_us;      // The medians of its phases, or of a KEM's steps.
  double bytes = 0;                  // IP bytes, or a KEM's public key and ciphertext.
  double message_bytes = 0;          // Without what the link added, which is partly luck.
  std::optional<HandshakeResult> handshake;
};

// The schemes that one device measured in one way, fastest first.
struct Ranking {
  std::string Circumstances() const {
    return connection.empty() ? setting : setting + ", " + connection;
  }

  std::string device;       // Its name, and "(emulated)" if its processor was.
  std::string setting;      // See SettingText. For `bench kem`, kNoNetwork.
  std::string connection;   // Empty for `bench kem`.
  bool emulated = false;    // The processor or the link.
  double floor_us = 0;      // What the round trips alone take.
  std::vector<Cost> costs;  // At least one. The empty call is not among them.
};

inline constexpr std::string_view kNoNetwork = "no network";

std::vector<Ranking> Rank(const std::vector<Device>& devices);

}  // namespace pqkx::lab
