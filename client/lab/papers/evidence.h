// What was measured for the papers' claims, and the rules that turn it into verdicts.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lab/results.h"

namespace pqkx::lab {

// None if it was not measured, as after Ctrl-C or in a build without that scheme.
using Figure = std::optional<double>;

enum class Metric {
  kKeygen,  // Times are medians, in microseconds.
  kEncaps,
  kDecaps,
  kReusedExchange,
  kExchange,
  kPublicKey,  // Sizes are in bytes.
  kSecretKey,
  kCiphertext,
  kStack,
  kHeap,
  kRandom,
};

constexpr bool IsTime(Metric metric) { return metric <= Metric::kExchange; }

std::string Name(Metric metric);

// MLWR's public-key encryption by itself, from and to bytes.
struct EncryptionResult {
  std::string scheme;
  Figure encrypt_us;
  Figure decrypt_us;
};

struct Evidence {
  Figure Of(std::string_view scheme, Metric metric) const;
  Figure Of(std::string_view scheme, Timing SignResult::* step) const;
  Figure ArithUs(std::string_view experiment, std::string_view method, std::string_view on) const;

  std::string backend;  // The fastest whose arithmetic was timed.
  std::vector<KemResult> kems;
  std::vector<ArithResult> arith;
  std::vector<EncryptionResult> encryptions;
  std::vector<SignResult> signatures;
};

inline constexpr std::string_view kHolds = "holds";
inline constexpr std::string_view kHoldsInPart = "true, but by less";
inline constexpr std::string_view kFails = "does not hold";
inline constexpr std::string_view kSlowerHere = "slower here";
inline constexpr std::string_view kNotMeasured = "not measured";

// Collects one paper's findings.
class Verdicts {
 public:
  Verdicts(std::string_view paper, const Evidence& evidence, std::vector<Finding>& findings)
      : paper_(paper), evidence_(evidence), findings_(findings) {}

  const Evidence& evidence() const { return evidence_; }

  // The rival costs `published` times what the paper's own does; with no figure, simply more.
  // A lead holds if nine tenths of it is found, and a lead of under 5% counts as a tie.
  void Ratio(std::string claim, Figure published, Figure own, Figure rival,
             std::string_view unit = "us");

  // The same, for two schemes.
  void Compare(std::string_view own, std::string_view rival, Metric metric, Figure published);

  // The paper's time is from another machine, so a longer one here does not refute it.
  void Time(std::string claim, double published_us, Figure measured_us);

  void Size(std::string claim, double published_bytes, Figure measured_bytes,
            std::string detail = "");

  // A figure that a study measured with other code, and so no claim about this one.
  void Beside(std::string claim, std::string unit, double published, Figure measured,
              std::string detail);

 private:
  void Add(Finding finding, std::string_view verdict);

  std::string paper_;
  const Evidence& evidence_;
  std::vector<Finding>& findings_;
};

// To add one, write its file and list it in papers.cc.
struct Paper {
  std::string_view title;
  std::vector<std::string_view> schemes;  // To be measured for it.
  void (*judge)(Verdicts& verdicts);
};

}  // namespace pqkx::lab
