#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "pqkx/bytes.h"

namespace pqkx::config {

// Closes a file descriptor at the end of its scope. A negative one stands for a failed call.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

  // The caller then closes it.
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// False leaves the cause in errno.
inline bool WriteAll(int fd, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes = bytes.subspan(written);
  }
  return true;
}

}  // namespace pqkx::config
