#pragma once

#include <sys/types.h>

#include "common/exchange/link_reading.h"

namespace pqkx::net {

// A TCP socket that gRPC owns, and may close at any moment without telling anyone. Its inode tells
// it from a later socket with the same number, so this needs no descriptor of its own.
class BorrowedSocket {
 public:
  explicit BorrowedSocket(int fd);

  int fd() const { return fd_; }
  bool is_open() const;
  exchange::LinkReading Measure() const;

  // Resets the connection and drops its unread bytes. gRPC sees the error, and closes.
  void Reset() const;

 private:
  int fd_;
  ino_t inode_;
};

}  // namespace pqkx::net
