#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/node/source.h"

namespace pqkx::server {

// Where a connection comes from, spelt the same way whether Asio or gRPC reports it.
struct CallerAddress {
  // `address` is numeric. Anything else is taken as it stands.
  static CallerAddress Of(std::string_view address, uint16_t port);

  auto operator<=>(const CallerAddress&) const = default;

  std::string host;
  uint16_t port = 0;
  Source source;
};

// From gRPC's name for a caller: "ipv4:127.0.0.1:4000" or "ipv6:%5B::1%5D:4000".
CallerAddress AddressOfCaller(std::string_view uri);

}  // namespace pqkx::server
