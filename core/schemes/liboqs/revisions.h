// The one thing that liboqs cannot say of its schemes: which were revised after it was released.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pqkx::liboqs {

struct Revision {
  std::string_view name;     // How liboqs's names start.
  std::string_view version;  // Part of its `alg_version`, as a later liboqs may keep the name.
  std::string_view successor;
};

inline constexpr std::string_view kUovRound3 =
    "UOV's third round, with larger keys after an attack";

inline constexpr Revision kRevisions[] = {
    {"BIKE", "/2023", "BIKE 5.2, with another decoder"},
    {"HQC", "2023-04-30", "HQC of August 2025, after a flaw was found in this one"},
    {"Kyber", "", "ML-KEM (FIPS 203)"},
    {"FrodoKEM", "669522db", "FrodoKEM with a salt"},
    {"Dilithium", "", "ML-DSA (FIPS 204)"},
    {"SPHINCS+", "", "SLH-DSA (FIPS 205)"},
    {"MAYO", "round2", "MAYO's third round"},
    {"cross", "2.0 ", "CROSS 2.2"},
    {"OV-Ip", "Round 2", kUovRound3},
    {"OV-III", "Round 2", kUovRound3},
    {"OV-V", "Round 2", kUovRound3},
};

inline std::optional<std::string> Successor(std::string_view name, std::string_view version) {
  for (const Revision& revision : kRevisions) {
    if (name.starts_with(revision.name) && version.find(revision.version) != version.npos) {
      return std::string(revision.successor);
    }
  }
  return std::nullopt;
}

}  // namespace pqkx::liboqs
