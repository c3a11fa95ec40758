// Time, as everything outside the core sees it. Nothing is timed by the wall clock, which on a Pi
// is often wrong and then jumps.
#pragma once

#include <algorithm>
#include <chrono>

namespace pqkx::async {

// steady_clock lends its types alone: its own now() stands still while the machine is suspended.
using Duration = std::chrono::steady_clock::duration;
using Time = std::chrono::steady_clock::time_point;

inline constexpr Time kNever = Time::max();

// `start` + `wait`, or kNever if that would overflow.
constexpr Time After(Time start, Duration wait) { return start + std::min(wait, kNever - start); }

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Time Now() const = 0;
};

// Linux's CLOCK_BOOTTIME, which counts time spent suspended, as a key's lifetime must.
struct BootClock {
  static Time Now();
  static const Clock& Get();
};

}  // namespace pqkx::async
