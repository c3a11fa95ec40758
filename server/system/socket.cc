#include "server/system/socket.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <tuple>

#include "pqkx/config/descriptor.h"

namespace pqkx::server {

ino_t SocketInode(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

uint64_t BytesReceived(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_bytes_received : 0;
}

void ResetConnection(int fd, ino_t inode) {
  // Unlike `fd`, a duplicate cannot come to name something else after the check.
  const config::Descriptor duplicate(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!duplicate || SocketInode(duplicate.get()) != inode) return;
  // Not shutdown(), after which gRPC would still read the megabytes that the kernel holds.
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  std::ignore = connect(duplicate.get(), &nowhere, sizeof nowhere);
}

}  // namespace pqkx::server
