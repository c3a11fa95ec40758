#include "common/net/socket.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <tuple>

#include "pqkx/config/descriptor.h"

namespace pqkx::net {
namespace {

ino_t SocketInode(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

BorrowedSocket::BorrowedSocket(int fd) : fd_(fd), inode_(SocketInode(fd)) {}

bool BorrowedSocket::is_open() const { return SocketInode(fd_) == inode_; }

exchange::LinkReading BorrowedSocket::Measure() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(fd_, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || !is_open()) return {};
  return {.bytes_received = info.tcpi_bytes_received,
          .bytes_delivered = info.tcpi_bytes_acked,
          .has_undelivered = info.tcpi_unacked > 0,
          .round_trip = std::chrono::microseconds(info.tcpi_rtt),
          .since_received = std::chrono::milliseconds(info.tcpi_last_data_recv)};
}

void BorrowedSocket::Reset() const {
  // Unlike `fd_`, a duplicate cannot come to name something else after the check.
  const config::Descriptor duplicate(fcntl(fd_, F_DUPFD_CLOEXEC, 0));
  if (!duplicate || SocketInode(duplicate.get()) != inode_) return;
  // Not shutdown(), after which gRPC would still read the megabytes that the kernel holds.
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  std::ignore = connect(duplicate.get(), &nowhere, sizeof nowhere);
}

}  // namespace pqkx::net
