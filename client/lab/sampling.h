// How many samples to take, and in what order.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lab/statistics.h"

namespace pqkx::lab {

// Sample for `time`, but take no fewer than `least` samples and no more than `most`.
struct Effort {
  static Effort Exactly(int count) { return {count, count, {}}; }
  Effort OrExactly(std::optional<int> count) const { return count ? Exactly(*count) : *this; }

  // How much of it is done. At 1 or more, all is.
  double Share(int samples, Clock::duration spent) const;

  int least = 1;
  int most = 1;
  Clock::duration time{};
};

// A benchmark's line to whoever waits for it. This base shows nothing and never stops the run.
class Progress {
 public:
  virtual ~Progress() = default;

  // `done` is from 0 to 1. Called between samples, by one thread at a time.
  virtual void Show(double /*done*/, std::string_view /*task*/) {}

  // Once this is true, a benchmark returns what it has.
  virtual bool stopped() const { return false; }
};

// One stage of a longer run.
class PartOfProgress final : public Progress {
 public:
  PartOfProgress(Progress& whole, double from, double to) : whole_(whole), from_(from), to_(to) {}

  void Show(double done, std::string_view task) override {
    whole_.Show(from_ + done * (to_ - from_), task);
  }
  bool stopped() const override { return whole_.stopped(); }

 private:
  Progress& whole_;
  double from_;
  double to_;
};

// In microseconds.
struct Timing {
  double median = 0;
  double iqr = 0;
  std::optional<Interval> interval;  // Of the median.
};

// The samples of one step.
class StepTimer {
 public:
  auto operator()(auto step) {
    const Clock::time_point start = Clock::now();
    auto result = step();
    samples_.push_back(Microseconds(Clock::now() - start));
    return result;
  }

  bool empty() const { return samples_.empty(); }

  Timing timing() const {
    const Summary summary = Summarize(samples_);
    return {summary.p50, summary.iqr(), PercentileInterval(samples_, 50)};
  }

 private:
  std::vector<double> samples_;
};

struct Contestant {
  std::string name;
  std::function<void()> sample;  // Takes one sample, and keeps it.
};

// Spends `effort` on each contestant, in several rounds. So a change of clock speed or load during
// the run reaches them all, and their ratios hold.
void TakeTurns(std::span<const Contestant> contestants, const Effort& effort, Progress& progress);

}  // namespace pqkx::lab
