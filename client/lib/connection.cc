#include "pqkx/client/connection.h"

#include "common/rpc/initiator.h"

namespace pqkx::client {

// The loop runs on the caller's thread, so a reply wakes no other.
struct Connection::Impl {
  explicit Impl(Address address) : initiator(loop, std::move(address), {.max_streams = 1}) {}

  template <typename Argument, typename T>
  T Await(void (rpc::Initiator::*call)(Argument, std::function<void(T)>), Argument argument) {
    std::optional<T> result;
    (initiator.*call)(std::move(argument), [&](T value) { result.emplace(std::move(value)); });
    while (!result) loop.RunOne();
    return *std::move(result);
  }

  rpc::EventLoop loop;
  rpc::Initiator initiator;
};

Connection::Connection(Address address) : impl_(std::make_unique<Impl>(std::move(address))) {}
Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

Status Connection::Connect(Duration timeout) {
  impl_->loop.Poll();  // The stream may have ended since the last call.
  return impl_->Await(&rpc::Initiator::Connect, timeout);
}

Result<ServerInfo> Connection::GetInfo(Duration timeout) {
  return impl_->Await(&rpc::Initiator::GetInfo, timeout);
}

Status Connection::CheckHealth(Duration timeout) {
  return impl_->Await(&rpc::Initiator::CheckHealth, timeout);
}

HandshakeReport Connection::Handshake(HandshakeOptions options) {
  return impl_->Await(&rpc::Initiator::Handshake, std::move(options));
}

}  // namespace pqkx::client
