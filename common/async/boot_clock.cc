#include <ctime>

#include "common/async/clock.h"

namespace pqkx::async {

Time BootClock::Now() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Time(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

const Clock& BootClock::Get() {
  struct Real final : Clock {
    Time Now() const override { return BootClock::Now(); }
  };
  static const Clock* const clock = new Real;  // Background threads may read it during exit.
  return *clock;
}

}  // namespace pqkx::async
