// Laaji and Azizi, New Fast Modular Multiplication Algorithm applied to Ring-LWE scheme (2021).
#include <fmt/core.h>

#include "lab/arith_bench.h"
#include "lab/papers/papers.h"

namespace pqkx::lab {
namespace {

void JudgeMultiplication(Verdicts& verdicts) {
  const Evidence& evidence = verdicts.evidence();
  const auto against = [&](const std::string& claim, double published,
                           const std::string& experiment, std::string_view rival,
                           std::string_view backend) {
    verdicts.Ratio(claim, published, evidence.ArithUs(experiment, arith::kFmma, backend),
                   evidence.ArithUs(experiment, rival, backend));
  };
  // Table 1, whose Montgomery reduces twice in each product.
  constexpr double kSpeedUps[] = {36 / 17.5, 360 / 166.0, 3580 / 1650.0};
  for (size_t i = 0; i < std::size(kSpeedUps); ++i) {
    against(fmt::format("a^{} against the paper's Montgomery", kPaperExponents[i]), kSpeedUps[i],
            PowerExperiment(kPaperExponents[i]), arith::kMontgomeryTwice, "portable");
  }
  // The abstract's "two times", against Montgomery as libraries use it.
  against(fmt::format("a^{} against one-reduction Montgomery", kPaperExponents[0]), 2,
          PowerExperiment(kPaperExponents[0]), arith::kMontgomeryOnce, "portable");
  const std::string products = ScaleExperiment(1024, arith::kFermatPrime);
  against("independent products against it, scalar", 2, products, arith::kMontgomeryOnce,
          "portable");
  if (evidence.backend == "portable") return;
  against("independent products against it, " + evidence.backend, 2, products,
          arith::kMontgomeryOnce, evidence.backend);
}

void JudgeFmma(Verdicts& verdicts) {
  JudgeMultiplication(verdicts);
  // Table 2, in millions of cycles, and the abstract's "up to 35%".
  using enum Metric;
  for (const auto& [metric, speed_up] : {std::pair{kKeygen, 1.6 / 1.2},
                                         {kEncaps, 2.4 / 2.0},
                                         {kDecaps, 0.6 / 0.4},
                                         {kExchange, 1.35}}) {
    verdicts.Compare("rlwe-fmma-1024", "newhope-1024-cpa", metric, speed_up);
  }
}

}  // namespace

Paper FmmaPaper() {
  return {"FMMA and rlwe-fmma-1024 (Laaji and Azizi, 2021)",
          {"rlwe-fmma-1024", "newhope-1024-cpa"},
          JudgeFmma};
}

}  // namespace pqkx::lab
