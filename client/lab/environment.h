// The machine that a run was made on, as far as the system tells an unprivileged process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>

namespace pqkx::lab {

// The tightest that any enclosing cgroup sets. None if there is no limit.
struct Limits {
  std::optional<double> cpu_cores;
  std::optional<int64_t> memory_bytes;

  bool operator==(const Limits&) const = default;
};

// Each is none where the system does not report it.
struct Throttling {
  // Such as "CPU quota, under-voltage". Empty if nothing slowed the processor.
  std::string Causes() const;

  std::optional<int64_t> quota_periods;   // In which a cgroup used up its CPU quota.
  std::optional<int64_t> thermal_events;  // Counted by Intel processors.
  std::optional<int64_t> firmware_flags;  // A Raspberry Pi's, as `vcgencmd get_throttled` shows.
};

// What slows the processor from now on. A Pi's kernel clears the firmware's flags every 2 s, so
// where there are any, a thread reads them more often than that.
class ThrottlingMonitor {
 public:
  explicit ThrottlingMonitor(std::filesystem::path root = "/");

  // A flag that was seen at any time is set among those of the present state.
  Throttling Finish();

 private:
  Throttling Sample();

  std::filesystem::path root_;
  Throttling first_;
  std::optional<int64_t> flags_;
  int64_t latest_flags_;
  std::jthread sampler_;
};

struct Environment {
  std::string version;
  std::string host;
  std::string cpu;
  std::string architecture;  // Of this program.
  int cores = 0;             // That it may run on.
  std::string kernel;
  std::string backend;
  std::optional<std::string> governor;
  std::optional<std::string> emulation;  // Why the times are not those of real hardware.
  Limits limits;
  Throttling throttling;
  std::optional<std::string> liboqs;  // Its version, if it is linked.
};

// All but the back end. Tests put another `root` in place of the one that holds /proc and /sys.
Environment ReadEnvironment(const std::filesystem::path& root = "/");

}  // namespace pqkx::lab
