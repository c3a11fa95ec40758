// Many runs, sorted into what can be compared.
#pragma once

#include <string>
#include <vector>

#include "lab/report/charts.h"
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

// The schemes that one device measured in one way, fastest first.
struct Ranking {
  std::string device;      // Its name, and "(emulated)" if its processor was.
  std::string setting;     // See SettingText. For `bench kem`, kNoNetwork.
  std::string connection;  // Empty for `bench kem`.
  bool emulated = false;   // The processor or the link.
  std::vector<Cost> costs;
};

inline constexpr std::string_view kNoNetwork = "no network";

std::vector<Ranking> Rank(const std::vector<Device>& devices);

// What a user asks of a scheme.
struct Requirement {
  Tier tier = Tier::kStandard;  // This one, or a better one.
  int classical_bits = 0;       // At least.
};

// Those that meet `requirement` and never failed, fastest first.
std::vector<Cost> Eligible(const Ranking& ranking, const Requirement& requirement);

}  // namespace pqkx::lab
