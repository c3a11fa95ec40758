#include "lab/arith_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "catalog/backends.h"

namespace pqkx::lab {
namespace {

using arith::Task;

int32_t Residue(int64_t x, int64_t q) { return (x % q + q) % q; }

int32_t PowerByDefinition(int64_t base, int64_t exponent, int64_t q) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2, base = base * base % q) {
    if (exponent % 2 == 1) power = power * base % q;
  }
  return power;
}

std::vector<int32_t> ByDefinition(const ArithTrial& trial) {
  const auto& [task, n, q, method, run] = *trial.kernel;
  if (task == Task::kPower) return {PowerByDefinition(arith::kPaperBase, trial.b[0], q)};
  std::vector<int32_t> values(n);
  for (size_t k = 0; k < n; ++k) {
    int64_t sum = 0;
    if (task == Task::kScale) sum = int64_t{trial.a[k]} * PowerByDefinition(3, k, q);
    for (size_t i = 0; i < n && task == Task::kPolynomial; ++i) {
      sum += int64_t{trial.a[i]} * (i <= k ? trial.b[k - i] : -trial.b[n + k - i]);
    }
    values[k] = Residue(sum, q);
  }
  return values;
}

// All methods of one experiment get the same inputs.
ArithTrial MakeTrial(std::string experiment, std::string_view backend, const arith::Kernel& kernel,
                     uint32_t seed) {
  ArithTrial trial{std::move(experiment), backend, &kernel};
  std::mt19937 generator(seed);
  std::uniform_int_distribution<int32_t> residue(0, kernel.q - 1);
  for (size_t i = 0; i < kernel.n; ++i) {
    trial.a.push_back(residue(generator));
    trial.b.push_back(residue(generator));
  }
  trial.out.resize(kernel.n);
  return trial;
}

// Times batches of calls, each long enough that reading the clock does not count.
class BatchTimer {
 public:
  void Sample(ArithTrial& trial) {
    for (;; calls_ *= 2) {
      const Clock::time_point start = Clock::now();
      for (int i = 0; i < calls_; ++i) trial.Run();
      const double us = Microseconds(Clock::now() - start);
      if (us >= 100 || !samples_ns_.empty()) return samples_ns_.push_back(1e3 * us / calls_);
    }
  }

  const std::vector<double>& samples_ns() const { return samples_ns_; }

 private:
  int calls_ = 1;
  std::vector<double> samples_ns_;
};

}  // namespace

std::string ScaleExperiment(size_t n, int32_t q) {
  return fmt::format("{} independent products by constants, modulo {}", n, q);
}

std::string PowerExperiment(int32_t exponent) {
  return fmt::format("{}^{} modulo {}, by one product after another", arith::kPaperBase, exponent,
                     arith::kFermatPrime);
}

std::string PolynomialExperiment(size_t n, int32_t q) {
  return fmt::format("One product of polynomials, modulo X^{} + 1 and {}", n, q);
}

bool ArithTrial::Agrees() const {
  return std::ranges::equal(out, ByDefinition(*this), {},
                            [&](int32_t x) { return Residue(x, kernel->q); });
}

Result<std::vector<ArithTrial>> ArithTrials() {
  const size_t chosen = PQKX_TRY(ChosenBackend());
  const uint32_t seed = std::random_device()();
  std::vector<ArithTrial> trials;
  const void* timed = nullptr;  // AVX-512 lists AVX2's kernels again.
  for (const Backend* backend : std::span(RunnableBackends()).first(chosen + 1)) {
    if (std::exchange(timed, backend->arith_kernels) == backend->arith_kernels) continue;
    for (const arith::Kernel& kernel : *backend->arith_kernels) {
      if (kernel.task != Task::kPower) {
        const auto name = kernel.task == Task::kScale ? ScaleExperiment : PolynomialExperiment;
        trials.push_back(MakeTrial(name(kernel.n, kernel.q), backend->name, kernel, seed));
      } else if (backend == RunnableBackends().front()) {
        // Each product waits for the one before, so vectors have nothing to add.
        for (const int32_t exponent : kPaperExponents) {
          trials.push_back(MakeTrial(PowerExperiment(exponent), backend->name, kernel, seed));
          trials.back().b = {exponent};
        }
      }
    }
  }
  return trials;
}

Result<std::vector<ArithResult>> MeasureArith(std::vector<ArithTrial> trials, const Effort& effort,
                                              Progress& progress) {
  std::vector<BatchTimer> timers(trials.size());
  std::vector<Contestant> contestants;
  contestants.reserve(trials.size());
  for (size_t i = 0; i < trials.size(); ++i) {
    contestants.push_back(
        {std::string(trials[i].kernel->method), [&, i] { timers[i].Sample(trials[i]); }});
  }
  TakeTurns(contestants, effort, progress);

  std::vector<ArithResult> results;
  for (size_t i = 0; i < trials.size(); ++i) {
    const ArithTrial& trial = trials[i];
    if (timers[i].samples_ns().empty()) continue;
    if (!trial.Agrees()) {
      return Error(Reason::kInternal, trial.experiment, ": ", trial.kernel->method, " on the ",
                   trial.backend, " back end gave a wrong result; please report this");
    }
    const auto& samples = timers[i].samples_ns();
    const Summary ns = Summarize(samples);
    results.push_back({trial.experiment, std::string(trial.kernel->method),
                       std::string(trial.backend), ns.p50, ns.iqr(),
                       static_cast<int>(samples.size()), PercentileInterval(samples, 50)});
  }
  return results;
}

}  // namespace pqkx::lab
