#pragma once

#include <optional>
#include <string>

#include "common/async/clock.h"
#include "pqkx/kem.h"

namespace pqkx::server {

// Where a node's log and counts go.
class Monitor {
 public:
  enum class Level { kTrace, kDebug, kInfo, kWarning };
  enum class Side { kInitiator, kResponder };

  virtual ~Monitor() = default;

  // The parts, strings and integers, are joined.
  void Log(Level level, const auto&... parts) {
    if (Logs(level)) Write(level, Error(Reason::kInternal, parts...).message());
  }

  // A handshake that ended after `attempts` Offers. `latency` is empty if it failed.
  virtual void CountHandshake(Side side, const Kem& kem, int attempts,
                              std::optional<async::Duration> latency) = 0;
  virtual void CountRefusal(Reason reason) = 0;
  virtual void SetOpenStreams(size_t count) = 0;

 private:
  virtual bool Logs(Level level) const = 0;
  virtual void Write(Level level, const std::string& line) = 0;
};

// Guards a log line that a remote caller can cause, so that a flood cannot fill the disk.
class LogThrottle {
 public:
  // True at most once in ten seconds.
  bool Allow(async::Time now) {
    if (now < next_) return false;
    next_ = now + std::chrono::seconds(10);
    return true;
  }

 private:
  async::Time next_ = async::Time::min();
};

}  // namespace pqkx::server
