#include "pqkx/client/connection.h"

#include "common/exchange/initiator.h"
#include "common/http2/dialer.h"

namespace pqkx::client {

using exchange::Limit;

// The loop runs on the caller's thread, so a reply wakes no other.
struct Connection::Impl {
  explicit Impl(std::vector<Address> addresses)
      : initiator(loop, dialer, std::move(addresses), {.max_streams = 1}) {}

  template <typename T>
  T Await(const auto& start) {
    std::optional<T> result;
    const async::Handle call = start([&](T value) { result.emplace(std::move(value)); });
    while (!result) loop.RunOne();
    return *std::move(result);
  }

  net::Reactor loop;
  http2::Dialer dialer{loop};
  exchange::Initiator initiator;
};

Connection::Connection(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Connection::Connection(Address address) : Connection(ToAny({std::move(address)})) {}
Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

Connection Connection::ToAny(std::vector<Address> addresses) {
  return Connection(std::make_unique<Impl>(std::move(addresses)));
}

Status Connection::Connect(Duration timeout) {
  return impl_->Await<Status>(
      [&](auto done) { return impl_->initiator.Connect(Limit::From(timeout), done); });
}

Result<ServerInfo> Connection::GetInfo(Duration timeout) {
  return impl_->Await<Result<ServerInfo>>(
      [&](auto done) { return impl_->initiator.GetInfo(Limit::From(timeout), done); });
}

Status Connection::CheckHealth(Duration timeout) {
  return impl_->Await<Status>(
      [&](auto done) { return impl_->initiator.CheckHealth(Limit::From(timeout), done); });
}

HandshakeReport Connection::Handshake(HandshakeOptions options) {
  const Limit limit = Limit::From(options.timeout);
  return impl_->Await<HandshakeReport>(
      [&](auto done) { return impl_->initiator.Handshake(std::move(options), limit, done); });
}

}  // namespace pqkx::client
