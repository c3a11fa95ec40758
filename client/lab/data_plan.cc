#include "lab/data_plan.h"

#include <fmt/core.h>

#include <cmath>

#include "common/config/keepalive.h"

namespace pqkx::lab {
namespace {

constexpr double kHeaderBytes = 52;  // IPv4's, and TCP's with timestamps.
constexpr double kSegmentBytes = 1500 - kHeaderBytes;

// HTTP/2's 17 bytes each way, and the acknowledgement of the reply.
constexpr double kPingBytes = 2 * 17 + 3 * kHeaderBytes;

constexpr std::chrono::days kMonth{30};

std::string PeriodText(std::chrono::seconds time) {
  const int64_t seconds = time.count();
  if (seconds % 3600 == 0) return fmt::format("{} h", seconds / 3600);
  return seconds % 60 == 0 ? fmt::format("{} min", seconds / 60) : fmt::format("{} s", seconds);
}

}  // namespace

double IpBytes(const HandshakeResult& row) {
  if (row.ip_bytes) return row.ip_bytes->total();
  const Traffic bytes = row.wire_bytes.value_or(row.message_bytes);
  const double segments =
      std::ceil(bytes.sent / kSegmentBytes) + std::ceil(bytes.received / kSegmentBytes);
  // Linux acknowledges every segment of a new connection, and every second one later.
  const double acknowledgements = row.connection == kCold ? segments : std::floor(segments / 2);
  const double confirm_and_done = row.scheme == kEmptyCall ? 0 : 2;
  // Three to open, four for HTTP/2's settings, and four to close.
  const double connecting = row.connection == kCold ? 11 : 0;
  return bytes.total() +
         kHeaderBytes * (segments + acknowledgements + confirm_and_done + connecting);
}

std::optional<double> DataPlan::MegabytesAMonth(const HandshakeResult& row) const {
  if (row.pattern != "IK" || row.scheme == kEmptyCall) return std::nullopt;
  double bytes = IpBytes(row);
  if (row.connection == kWarm) {
    const std::chrono::seconds pause = keepalive.value_or(config::DefaultKeepalive(rotate));
    if (pause.count() == 0) return std::nullopt;
    const int64_t pings = rotate / pause;
    bytes += pings * kPingBytes;
  }
  return bytes * (std::chrono::duration<double>(kMonth) / rotate) / 1e6;
}

std::string DataPlan::ToString(std::string_view connection) const {
  const std::chrono::seconds pause = keepalive.value_or(config::DefaultKeepalive(rotate));
  const bool pings = connection == kWarm && pause.count() > 0;
  return "a rotation every " + PeriodText(rotate) +
         (pings ? " and a ping every " + PeriodText(pause) : " with keepalive off");
}

}  // namespace pqkx::lab
