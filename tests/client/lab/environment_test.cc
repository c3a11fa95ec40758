#include "lab/environment.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/utsname.h>

#include <fstream>

#include "pqkx/config/descriptor.h"

namespace pqkx::lab {
namespace {

namespace fs = std::filesystem;

// A made-up /proc and /sys.
class FakeSystem : public testing::Test {
 protected:
  FakeSystem() {
    std::string name = testing::TempDir() + "pqkx-system-XXXXXX";
    root_ = mkdtemp(name.data());
  }
  ~FakeSystem() override { fs::remove_all(root_); }

  void Put(const fs::path& file, const std::string& text) {
    fs::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  void PutForEachCore(const std::string& file, const std::string& text) {
    cpu_set_t usable{};
    sched_getaffinity(0, sizeof usable, &usable);
    for (int i = 0; i < CPU_SETSIZE; ++i) {
      if (CPU_ISSET(i, &usable)) Put("sys/devices/system/cpu/cpu" + std::to_string(i) + file, text);
    }
  }

  Environment Read() const { return ReadEnvironment(root_); }

  fs::path root_;
};

TEST_F(FakeSystem, WhatIsNotReportedIsAbsentAndNotZero) {
  const Environment environment = Read();
  EXPECT_EQ(environment.cpu, "unknown");
  EXPECT_EQ(environment.limits, Limits{});
  EXPECT_FALSE(environment.governor);
  EXPECT_THAT(environment.throttling, testing::FieldsAre(std::nullopt, std::nullopt, std::nullopt));
}

TEST_F(FakeSystem, TheTightestEnclosingCgroupIsTheLimit) {
  Put("proc/self/cgroup", "0::/outer/inner");
  Put("sys/fs/cgroup/outer/cpu.max", "25000 100000");
  Put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  Put("sys/fs/cgroup/outer/memory.max", "134217728");
  Put("sys/fs/cgroup/outer/inner/memory.max", "67108864");
  Put("sys/fs/cgroup/other/memory.max", "4096");
  EXPECT_EQ(Read().limits, (Limits{0.25, 64 << 20}));
}

TEST_F(FakeSystem, AVersionOneContainerSeesItsOwnCgroupAtTheTop) {
  Put("proc/self/cgroup", "5:cpuset:/x\n4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "67108864");
  EXPECT_EQ(Read().limits, (Limits{0.5, 64 << 20}));

  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(Read().limits, Limits{});
}

TEST_F(FakeSystem, OnlyQuotaThrottlingDuringTheRunCounts) {
  Put("proc/self/cgroup", "0::/");
  Put("sys/fs/cgroup/cpu.stat", "nr_periods 90\nnr_throttled 7\nthrottled_usec 1000");
  EXPECT_EQ(ThrottlingMonitor(root_).Finish().Causes(), "");

  ThrottlingMonitor monitor(root_);
  Put("sys/fs/cgroup/cpu.stat", "nr_periods 99\nnr_throttled 12\nthrottled_usec 2000");
  const Throttling during = monitor.Finish();
  EXPECT_EQ(during.quota_periods, 5);
  EXPECT_EQ(during.Causes(), "CPU quota");
}

TEST_F(FakeSystem, AFirmwareFlagThatIsClearedDuringTheRunStillCounts) {
  const fs::path flags = "sys/bus/platform/drivers/raspberrypi-firmware/soc:firmware/get_throttled";
  Put(flags, "20000");
  ThrottlingMonitor monitor(root_);
  Put(flags, "10000");

  const config::Descriptor reads(inotify_init());
  inotify_add_watch(reads.get(), (root_ / flags).c_str(), IN_OPEN | IN_ONESHOT);
  pollfd event{reads.get(), POLLIN};
  ASSERT_EQ(poll(&event, 1, 60'000), 1);
  Put("cleared", "0");
  fs::rename(root_ / "cleared", root_ / flags);
  EXPECT_EQ(monitor.Finish().Causes(), "under-voltage, frequency cap since boot");
}

TEST_F(FakeSystem, ARaspberryPiIsNamedWithItsGovernorAndPowerTrouble) {
  Put("proc/cpuinfo",
      "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd08\n\n"
      "Model\t\t: Raspberry Pi 4 Model B Rev 1.4");
  PutForEachCore("/cpufreq/scaling_governor", "ondemand");
  Put("sys/bus/platform/drivers/raspberrypi-firmware/soc:firmware/get_throttled", "30001");
  const Environment environment = Read();
  EXPECT_EQ(environment.cpu, "Cortex-A72 (Raspberry Pi 4 Model B Rev 1.4)");
  EXPECT_EQ(environment.governor, "ondemand");
  EXPECT_EQ(environment.throttling.Causes(), "under-voltage, frequency cap since boot");
}

TEST_F(FakeSystem, AKernelOfAnotherFamilyMeansEmulation) {
  utsname system{};
  uname(&system);
  Put("proc/sys/kernel/arch", system.machine);
  EXPECT_FALSE(Read().emulation);
  Put("proc/sys/kernel/arch", "m68k");
  EXPECT_EQ(Read().emulation, std::string(system.machine) + " code emulated on m68k");
}

}  // namespace
}  // namespace pqkx::lab
