#include "wireguard/control_socket.h"

#include <sys/socket.h>

#include <algorithm>
#include <system_error>

#include "pqkx/config/duration.h"

namespace pqkx::wireguard {
namespace {

// Netlink cuts a datagram that does not fit. It sends none larger than this.
constexpr size_t kLargestDatagram = 32 << 10;

}  // namespace

std::span<uint8_t> SecretBuffer::Extend(size_t size) {
  if (size_ + size > room_.size()) {
    SecretBytes larger(2 * size_ + size);
    std::ranges::copy(Expose(), larger.Expose().begin());
    room_ = std::move(larger);
  }
  size_ += size;
  return Expose().last(size);
}

void SecretBuffer::Append(ByteView bytes) {
  std::ranges::copy(bytes, Extend(bytes.size()).begin());
}

ControlSocket::ControlSocket(Device device, int family, int type, int protocol)
    : device_(std::move(device)), socket_(socket(family, type | SOCK_CLOEXEC, protocol)) {
  if (!socket_) return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(device_.timeout);
  const timeval limit{.tv_sec = static_cast<time_t>(seconds.count()),
                      .tv_usec = static_cast<suseconds_t>((device_.timeout - seconds).count())};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
  }
}

Status ControlSocket::Send(ByteView request) const {
  return config::WriteAll(socket_.get(), request) ? Status() : Explain(errno);
}

Status ControlSocket::Receive(SecretBuffer& reply) const {
  const size_t before = reply.size();
  const std::span<uint8_t> room = reply.Extend(kLargestDatagram);
  const ssize_t count = TEMP_FAILURE_RETRY(read(socket_.get(), room.data(), room.size()));
  if (count <= 0) return Explain(count == 0 ? ECONNRESET : errno);
  reply.Truncate(before + count);
  return {};
}

Error ControlSocket::Explain(int code) const {
  const std::string& name = device_.name;
  const std::string cause = name + ": " + std::generic_category().message(code);
  switch (code) {
    case ENODEV:
      return {Reason::kNotFound, "there is no interface ", name, "; bring it up"};
    case EOPNOTSUPP:
      return {Reason::kFailedPrecondition, name, " is not a WireGuard interface"};
    case EAGAIN:
      return {Reason::kDeadlineExceeded, name, " did not answer within ",
              config::DurationText(device_.timeout)};
    case EPERM:
      return {Reason::kPermissionDenied, cause, "; this needs CAP_NET_ADMIN, so use sudo"};
    case EACCES:
      return {Reason::kPermissionDenied, cause, "; its control socket opens only for root"};
    default:
      return {Reason::kFailedPrecondition, cause};
  }
}

}  // namespace pqkx::wireguard
