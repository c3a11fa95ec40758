// Acts on a TCP socket that gRPC owns, and may close at any moment.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace pqkx::server {

// 0 unless `fd` is an open socket. It tells a socket from a later one with the same number.
ino_t SocketInode(int fd);

// Since the connection began.
uint64_t BytesReceived(int fd);

// Resets the connection and drops its unread bytes, if `fd` is still the socket `inode`. gRPC sees
// the error, and closes.
void ResetConnection(int fd, ino_t inode);

}  // namespace pqkx::server
