#include "lab/environment.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

#include "pqkx/liboqs.h"
#include "pqkx/version.h"

namespace pqkx::lab {
namespace {

using std::filesystem::path;

// What follows `key`, and any colon, on the first line that starts with it.
std::optional<std::string> ReadEntry(const path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with(key)) continue;
    const size_t start = line.find_first_not_of(" \t:", key.size());
    if (start != std::string::npos) return line.substr(start, line.find('\0') - start);
  }
  return std::nullopt;
}

// None for "max" and -1, which is how cgroups say "no limit".
std::optional<int64_t> ToCount(const std::optional<std::string>& text, int base = 10) {
  int64_t number = -1;
  if (text) std::from_chars(text->data(), text->data() + text->size(), number, base);
  return number < 0 ? std::nullopt : std::optional(number);
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void Accumulate(std::optional<int64_t>& total, std::optional<int64_t> part) {
  if (part) total = total.value_or(0) + *part;
}

// This process's cgroup for `controller` and all above it, in version 1 and in version 2. In a
// container only the upper ones may exist, since the container's own is mounted as the top.
std::vector<path> CgroupFolders(const path& root, const std::string& controller) {
  std::vector<path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string id, names, group; std::getline(stream, id, ':') &&
                                     std::getline(stream, names, ':') &&
                                     std::getline(stream, group);) {
    const bool named = ("," + names + ",").find("," + controller + ",") != std::string::npos;
    if (!named && !names.empty()) continue;
    folders.push_back(root / "sys/fs/cgroup" / names);
    for (const path& part : path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

Limits ReadLimits(const path& root) {
  Limits limits;
  for (const path& folder : CgroupFolders(root, "cpu")) {
    auto quota = ReadEntry(folder / "cpu.cfs_quota_us");
    auto period = ReadEntry(folder / "cpu.cfs_period_us");
    if (const auto both = ReadEntry(folder / "cpu.max")) {
      quota = both;
      period = both->substr(both->find(' ') + 1);
    }
    if (ToCount(quota) && ToCount(period) > 0) {
      Tighten(limits.cpu_cores, static_cast<double>(*ToCount(quota)) / *ToCount(period));
    }
  }
  for (const path& folder : CgroupFolders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      // Version 1 says "no limit" with the most pages that a `long` holds: 8 TiB on 32 bits.
      const auto bytes = ToCount(ReadEntry(folder / name));
      if (bytes && *bytes < (int64_t{1} << 42)) Tighten(limits.memory_bytes, *bytes);
    }
  }
  return limits;
}

Throttling ReadThrottling(const path& root, const std::vector<path>& cores) {
  Throttling throttling;
  for (const path& folder : CgroupFolders(root, "cpu")) {
    Accumulate(throttling.quota_periods, ToCount(ReadEntry(folder / "cpu.stat", "nr_throttled")));
  }
  for (const path& core : cores) {
    Accumulate(throttling.thermal_events,
               ToCount(ReadEntry(core / "thermal_throttle/core_throttle_count")));
  }
  // The folder's name differs from one model of Pi to the next; the driver links to it.
  std::error_code absent;
  const path driver = root / "sys/bus/platform/drivers/raspberrypi-firmware";
  for (const auto& device : std::filesystem::directory_iterator(driver, absent)) {
    Accumulate(throttling.firmware_flags, ToCount(ReadEntry(device.path() / "get_throttled"), 16));
  }
  return throttling;
}

// The folders in /sys of the cores that this process may run on.
std::vector<path> UsableCores(const path& root) {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  std::vector<path> cores;
  for (int i = 0; i < CPU_SETSIZE; ++i) {
    if (!CPU_ISSET(i, &usable)) continue;
    cores.push_back(root / "sys/devices/system/cpu" / ("cpu" + std::to_string(i)));
  }
  return cores;
}

// ARM kernels give the core as a part number, and the board by name.
std::string ReadCpu(const path& root) {
  static const std::map<std::string, std::string> kArmCores = {
      {"0xb76", "ARM1176"},     {"0xc07", "Cortex-A7"},  {"0xd03", "Cortex-A53"},
      {"0xd05", "Cortex-A55"},  {"0xd08", "Cortex-A72"}, {"0xd0b", "Cortex-A76"},
      {"0xd0c", "Neoverse N1"}, {"0xd40", "Neoverse V1"}};
  const path info = root / "proc/cpuinfo";
  std::string cpu = ReadEntry(info, "model name").value_or("unknown");
  if (const auto part = ReadEntry(info, "CPU part")) {
    const std::string maker = ReadEntry(info, "CPU implementer").value_or("unknown");
    const bool known = maker == "0x41" && kArmCores.contains(*part);
    cpu = known ? kArmCores.at(*part) : "ARM implementer " + maker + ", part " + *part;
  }
  const auto board = ReadEntry(info, "Model");
  return board ? cpu + " (" + *board + ")" : cpu;
}

// A processor runs the 32-bit and 64-bit programs of its own family.
std::string_view Family(std::string_view machine) {
  if (machine.starts_with("x86") || machine.ends_with("86")) return "x86";
  if (machine.starts_with("arm") || machine.starts_with("aarch64")) return "arm";
  return machine;
}

// User-mode QEMU answers uname(2) with the guest's machine, but leaves these files to the kernel.
std::optional<std::string> DetectEmulation(const path& root, const std::string& machine) {
  auto real = ReadEntry(root / "proc/sys/kernel/arch");  // Since Linux 6.1.
  if (!real && ReadEntry(root / "sys/devices/system/cpu/modalias", "cpu:type:x86")) real = "x86";
  if (!real || Family(*real) == Family(machine)) return std::nullopt;
  return machine + " code emulated on " + *real;
}

}  // namespace

ThrottlingMonitor::ThrottlingMonitor(path root)
    : root_(std::move(root)),
      first_(ReadThrottling(root_, UsableCores(root_))),
      flags_(first_.firmware_flags),
      latest_flags_(flags_.value_or(0)) {
  if (!flags_) return;
  sampler_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    const auto stopped = [&] { return stop.stop_requested(); };
    while (!pause.wait_for(lock, stop, std::chrono::milliseconds(250), stopped)) Sample();
  });
}

Throttling ThrottlingMonitor::Sample() {
  const Throttling now = ReadThrottling(root_, UsableCores(root_));
  if (flags_ && now.firmware_flags) {
    // A new "has occurred" bit tells of a state that came and went between two samples.
    const int64_t occurred = (*now.firmware_flags & ~latest_flags_) >> 16;
    latest_flags_ = *now.firmware_flags;
    *flags_ |= latest_flags_ | occurred;
  }
  return now;
}

Throttling ThrottlingMonitor::Finish() {
  sampler_ = {};
  const Throttling last = Sample();
  const auto growth = [](std::optional<int64_t> now, std::optional<int64_t> before) {
    return now && before ? std::optional(std::max<int64_t>(*now - *before, 0)) : std::nullopt;
  };
  return {.quota_periods = growth(last.quota_periods, first_.quota_periods),
          .thermal_events = growth(last.thermal_events, first_.thermal_events),
          .firmware_flags = flags_};
}

std::string Throttling::Causes() const {
  std::string causes;
  const auto add = [&](bool happened, const std::string& cause) {
    if (happened) causes += (causes.empty() ? "" : ", ") + cause;
  };
  add(quota_periods > 0, "CPU quota");
  add(thermal_events > 0, "heat");
  // Bits 0 to 3 are the present state, and bits 16 to 19 say that it has occurred.
  int bit = 0;
  for (const std::string flag : {"under-voltage", "frequency cap", "firmware", "soft heat limit"}) {
    const int64_t flags = firmware_flags.value_or(0) >> bit++;
    add((flags & 0x10001) != 0, (flags & 1) != 0 ? flag : flag + " since boot");
  }
  return causes;
}

Environment ReadEnvironment(const path& root) {
  utsname system{};
  uname(&system);
  const std::vector<path> cores = UsableCores(root);
  const std::string machine = system.machine;
  const bool narrow = sizeof(void*) == 4 && machine.ends_with("64");
  return {
      .version = std::string(Version()),
      .host = system.nodename,
      .cpu = ReadCpu(root),
      .architecture = narrow ? machine + ", 32-bit" : machine,
      .cores = static_cast<int>(cores.size()),
      .kernel = system.release,
      .governor = cores.empty() ? std::nullopt : ReadEntry(cores[0] / "cpufreq/scaling_governor"),
      .emulation = DetectEmulation(root, machine),
      .limits = ReadLimits(root),
      .throttling = ReadThrottling(root, cores),
      .liboqs = liboqs::Version()};
}

}  // namespace pqkx::lab
