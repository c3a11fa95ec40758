// What every `pqkx bench` command shares: its options, the progress bar, Ctrl-C and the output.
#pragma once

#include <optional>
#include <vector>

#include "lab/program/commands.h"
#include "lab/results.h"
#include "lab/sampling.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {

// Those that --scheme names, singly, by tier or as "all". None if it was left out.
std::vector<const Kem*> ChosenSchemes(const Arguments& arguments, const Catalog& catalog);

std::optional<int> ChosenCount(const Arguments& arguments);

// While one exists, SIGINT and SIGTERM stop the measuring; a second one ends the program.
class BenchSession final : public Progress {
 public:
  explicit BenchSession(const Arguments& arguments);
  BenchSession(const BenchSession&) = delete;
  ~BenchSession() override;

  void Show(double done, std::string_view task) override;
  bool stopped() const override;

  const Catalog& catalog() const { return catalog_; }
  Run& run() { return run_; }

  // Prints and saves the run. Returns the exit status.
  int Finish();

 private:
  void ClearBar();

  const Arguments& arguments_;
  const Catalog& catalog_;
  Run run_;
  ThrottlingMonitor throttling_;
  const bool on_terminal_;
  std::optional<Clock::time_point> bar_drawn_;
};

}  // namespace pqkx::lab
