#include <gmock/gmock.h>

#include "lab/arith_bench.h"

namespace pqkx::lab {
namespace {

// Without the two long exponentiations, which the end-to-end test runs.
std::vector<ArithTrial> QuickTrials() {
  std::vector<ArithTrial> trials = ArithTrials().value();
  std::erase_if(trials, [](const ArithTrial& trial) {
    return trial.kernel->task == arith::Task::kPower && trial.b[0] > kPaperExponents[0];
  });
  return trials;
}

TEST(Arith, EveryMethodIsRightOnRandomInputsAndAtTheBounds) {
  for (ArithTrial& trial : QuickTrials()) {
    SCOPED_TRACE(trial.experiment + ", " + std::string(trial.kernel->method) + ", " +
                 std::string(trial.backend));
    trial.Run();
    EXPECT_TRUE(trial.Agrees());
    if (trial.kernel->task == arith::Task::kPower) continue;
    const int32_t q = trial.kernel->q;
    for (const int32_t value : {q - 1, q / 2, q / 2 + 1}) {
      std::ranges::fill(trial.a, value);
      std::ranges::fill(trial.b, q - 1);
      trial.Run();
      EXPECT_TRUE(trial.Agrees()) << value;
    }
  }
}

TEST(Arith, ThePapersFirstPowerIsWhatPythonSays) {
  for (ArithTrial& trial : QuickTrials()) {
    if (trial.experiment != PowerExperiment(958'767)) continue;
    trial.Run();
    EXPECT_EQ((trial.out[0] + 2 * 65537) % 65537, 22169);  // pow(63215, 958767, 65537)
  }
}

TEST(Arith, AWrongResultIsAnErrorAndNotATime) {
  ArithTrial trial = QuickTrials().front();
  arith::Kernel lazy = *trial.kernel;
  lazy.run = [](const int32_t* a, const int32_t*, int32_t* out) { std::copy_n(a, 1024, out); };
  trial.kernel = &lazy;
  Progress progress;
  const auto results = MeasureArith({trial}, Effort::Exactly(1), progress);
  ASSERT_FALSE(results);
  EXPECT_THAT(results.error().message(), testing::HasSubstr("FMMA on the portable back end"));
}

}  // namespace
}  // namespace pqkx::lab
