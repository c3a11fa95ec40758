// Methods of modular and polynomial multiplication, timed on the library's own routines.
#pragma once

#include <string>
#include <vector>

#include "arith/kernels.h"
#include "lab/results.h"
#include "lab/sampling.h"

namespace pqkx::lab {

inline constexpr Effort kArithEffort{
    .least = 3, .most = 1000, .time = std::chrono::milliseconds(100)};

// From the FMMA paper's Table 1.
inline constexpr int32_t kPaperExponents[] = {958'767, 9'587'679, 95'876'795};

// The names of the experiments.
std::string ScaleExperiment(size_t n, int32_t q);
std::string PowerExperiment(int32_t exponent);
std::string PolynomialExperiment(size_t n, int32_t q);

// One kernel, and its inputs.
struct ArithTrial {
  void Run() { kernel->run(a.data(), b.data(), out.data()); }

  // Whether the last run gave what the definition gives, worked out with `%`.
  bool Agrees() const;

  std::string experiment;
  std::string_view backend;
  const arith::Kernel* kernel;
  std::vector<int32_t> a, b, out;
};

// For each back end that this processor runs, up to the one in use. The inputs are random.
Result<std::vector<ArithTrial>> ArithTrials();

// Fails if a result is wrong.
Result<std::vector<ArithResult>> MeasureArith(std::vector<ArithTrial> trials, const Effort& effort,
                                              Progress& progress);

}  // namespace pqkx::lab
