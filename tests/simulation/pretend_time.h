#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "common/async/executor.h"
#include "pqkx/random.h"

namespace pqkx::simulation {

// An executor whose clock jumps to its next job, so that hours pass in milliseconds.
class PretendTime final : private async::Clock, public async::Executor {
 public:
  PretendTime() : Executor(static_cast<const Clock&>(*this)) {}
  ~PretendTime() override { Stop(); }

  async::Time Now() const override { return now_; }
  void Post(async::Job job) override { Defer(std::move(job)); }

  void After(async::Duration delay, async::Job job) {
    const auto timer = std::make_shared<async::Timer>(*this);
    timer->Set(now_ + delay, [timer, job = std::move(job)] { job(); });
  }

  // Returns true as soon as `done` does, which is asked whenever the clock is about to move.
  bool RunFor(async::Duration span, const std::function<bool()>& done = {}) {
    const async::Time end = now_ + span;
    for (;; now_ = std::min(NextDue(), end)) {
      while (RunDue() || RunIdle()) ++jobs_run_;
      if (done && done()) return true;
      if (now_ == end) return false;
    }
  }

  // As in a suspend: the clock moves, and nothing runs.
  void Skip(async::Duration span) { now_ += span; }

  void Stop() {
    while (Drain()) continue;
  }

  uint64_t jobs_run() const { return jobs_run_; }

 private:
  async::Time now_{std::chrono::hours(1)};
  uint64_t jobs_run_ = 0;
};

// PQKX_SIMULATION_SEEDS asks for another count of them, and PQKX_SIMULATION_SEED for one alone.
inline std::vector<uint64_t> Seeds(size_t count) {
  if (const char* chosen = std::getenv("PQKX_SIMULATION_SEED")) return {std::stoull(chosen)};
  const char* const asked = std::getenv("PQKX_SIMULATION_SEEDS");
  std::vector<uint64_t> seeds(asked ? std::stoull(asked) : count);
  std::iota(seeds.begin(), seeds.end(), 1);
  return seeds;
}

// All the chance in a run. It avoids the standard distributions, which differ between libraries.
class Dice final : public Random {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) { system_engine.seed(~seed); }

  // What SystemRandom draws from. It is apart, so that a longer secret shifts no schedule.
  inline static std::mt19937_64 system_engine;  // NOLINT(*-random-generator-seed)

  size_t Below(size_t bound) { return engine_() % bound; }
  bool Percent(size_t chance) { return Below(100) < chance; }
  async::Duration UpTo(std::chrono::milliseconds most) {
    return std::chrono::microseconds(1 + Below(1000 * most.count()));
  }

  Status Fill(std::span<uint8_t> out) override {
    for (uint8_t& byte : out) byte = static_cast<uint8_t>(engine_());
    return {};
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace pqkx::simulation
