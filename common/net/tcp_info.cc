#include "common/net/tcp_info.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace pqkx::net {

exchange::LinkReading MeasureTcp(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return {};
  return {.bytes_received = info.tcpi_bytes_received,
          .bytes_delivered = info.tcpi_bytes_acked,
          .has_undelivered = info.tcpi_unacked > 0,
          .round_trip = std::chrono::microseconds(info.tcpi_rtt),
          .since_received = std::chrono::milliseconds(info.tcpi_last_data_recv)};
}

}  // namespace pqkx::net
