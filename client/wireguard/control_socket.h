#pragma once

#include "pqkx/config/descriptor.h"
#include "wireguard/device.h"

namespace pqkx::wireguard {

// Secret bytes that grow at their end, and leave no copy behind.
class SecretBuffer {
 public:
  std::span<uint8_t> Extend(size_t size);
  void Append(ByteView bytes);
  void Truncate(size_t size) { size_ = size; }

  std::span<uint8_t> Expose() { return room_.Expose().first(size_); }
  size_t size() const { return size_; }

 private:
  SecretBytes room_;
  size_t size_ = 0;
};

// A socket to WireGuard, on which no call waits longer than the device's timeout.
class ControlSocket {
 public:
  ControlSocket(Device device, int family, int type, int protocol);

  // Negative if it could not be made, with the cause in errno.
  int descriptor() const { return socket_.get(); }

  Status Send(ByteView request) const;

  // Adds what comes next to `reply`.
  Status Receive(SecretBuffer& reply) const;

  // What an errno means for this device.
  Error Explain(int code) const;

 private:
  const Device device_;
  const config::Descriptor socket_;
};

}  // namespace pqkx::wireguard
