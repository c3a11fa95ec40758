// Gautam, Goyal, Munshi and Chhabra, Post-Quantum Primitives for Constrained Environments: the
// tables of its section V for a 700 MHz Raspberry Pi, and the key sizes of its section IV.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lab/papers/papers.h"
#include "lab/sheets.h"

namespace pqkx::lab {
namespace {

// In seconds: to encrypt or sign, and to decrypt or verify.
struct StudyTimes {
  std::string_view name;
  std::string_view scheme;
  double pi[2];
  double pc[2];
};

// For its shorter message. The study names LP's sets by their bits of security alone.
constexpr StudyTimes kStudyEncryptions[] = {
    {"LP 80", "lp-192", {1 / 106.04, 1 / 980.45}, {1 / 786.04, 1 / 6732.43}},
    {"LP 128", "lp-256", {1 / 63.2, 1 / 612.89}, {1 / 478.147, 1 / 4183.339}},
    {"LP 160", "lp-320", {1 / 53.03, 1 / 511.89}, {1 / 382.037, 1 / 3425.254}},
    {"U-LP 256", "u-lp-256", {1 / 37.21, 1 / 211.71}, {1 / 219.338, 1 / 2037.971}},
    {"U-LP 256, as a ring", "ring-u-lp-256", {1 / 37.21, 1 / 211.71}, {1 / 219.338, 1 / 2037.971}},
};

// It names each row of BLISS and ECDSA by the size of the signature.
constexpr StudyTimes kStudySignatures[] = {
    {"BLISS 5.6 kb", "bliss-i", {1 / 2123.2, 1 / 8122.12}, {1 / 9823.2, 1 / 19233.12}},
    {"RSA 1024", "rsa-1024", {0.011254, 0.000649}, {0.000124, 0.000080}},
    {"RSA 2048", "rsa-2048", {0.073529, 0.002276}, {0.001529, 0.000910}},
    {"ECDSA 64", "ecdsa-p256", {0.512, 0.926}, {0.112, 0.220}},
    {"ECDSA 96", "ecdsa-p384", {0.899, 2.001}, {0.289, 0.558}},
    {"ECDSA 132", "ecdsa-p521", {2.012, 4.789}, {0.584, 1.152}},
};

struct StudyNtru {
  std::string_view scheme;
  int public_bits, secret_bits;
};

constexpr StudyNtru kStudyNtrus[] = {
    {"ntru-1998-107", 642, 340}, {"ntru-1998-167", 1169, 530}, {"ntru-1998-503", 4024, 1595}};

void AddStudyTime(Verdicts& verdicts, const StudyTimes& row, int step, std::string_view verb,
                  Figure measured) {
  verdicts.Beside(
      fmt::format("{}: {}", row.name, verb), "us", 1e6 * row.pi[step], measured,
      fmt::format("{}; {} on the study's PC", row.scheme, TimeText(1e6 * row.pc[step])));
}

void JudgePiStudy(Verdicts& verdicts) {
  const Evidence& evidence = verdicts.evidence();
  for (const StudyTimes& row : kStudyEncryptions) {
    AddStudyTime(verdicts, row, 0, "encrypt", evidence.Of(row.scheme, Metric::kEncaps));
    AddStudyTime(verdicts, row, 1, "decrypt", evidence.Of(row.scheme, Metric::kDecaps));
  }
  const auto sign = [&](const StudyTimes& row) {
    return evidence.Of(row.scheme, &SignResult::sign);
  };
  const auto verify = [&](const StudyTimes& row) {
    return evidence.Of(row.scheme, &SignResult::verify);
  };
  for (const StudyTimes& row : kStudySignatures) {
    AddStudyTime(verdicts, row, 0, "sign", sign(row));
    AddStudyTime(verdicts, row, 1, "verify", verify(row));
  }

  // Its conclusion is that BLISS is the best choice.
  const StudyTimes& bliss = kStudySignatures[0];
  for (const StudyTimes& rival : {kStudySignatures[2], kStudySignatures[3]}) {
    verdicts.Ratio(fmt::format("BLISS signing speed against {}", rival.scheme),
                   rival.pi[0] / bliss.pi[0], sign(bliss), sign(rival));
    verdicts.Ratio(fmt::format("BLISS verifying speed against {}", rival.scheme),
                   rival.pi[1] / bliss.pi[1], verify(bliss), verify(rival));
  }

  const auto row = std::ranges::find(evidence.signatures, bliss.scheme, &SignResult::scheme);
  verdicts.Beside("BLISS: signature", "bytes", 5600 / 8.0,
                  row == evidence.signatures.end() ? Figure() : row->signature_bytes,
                  "5.6 kb needs an entropy code; these are fields of fixed width");
  for (const auto& [scheme, public_bits, secret_bits] : kStudyNtrus) {
    verdicts.Beside(fmt::format("{}: public key", scheme), "bytes", std::ceil(public_bits / 8.0),
                    evidence.Of(scheme, Metric::kPublicKey), "");
    verdicts.Beside(fmt::format("{}: secret key", scheme), "bytes", std::ceil(secret_bits / 8.0),
                    evidence.Of(scheme, Metric::kSecretKey),
                    "the study counts f and its inverse; only f is kept here");
  }
}

}  // namespace

Paper PiStudyPaper() {
  Paper paper{"Constrained-devices study, against a 700 MHz Raspberry Pi", {}, JudgePiStudy};
  for (const StudyTimes& row : kStudyEncryptions) paper.schemes.push_back(row.scheme);
  for (const StudyNtru& row : kStudyNtrus) paper.schemes.push_back(row.scheme);
  return paper;
}

}  // namespace pqkx::lab
