#include "server/system/caller_address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

namespace pqkx::server {

CallerAddress CallerAddress::Of(std::string_view address) {
  const std::string without_zone(address.substr(0, address.find('%')));
  in6_addr v6{};
  if (inet_pton(AF_INET6, without_zone.c_str(), &v6) != 1) return {without_zone, without_zone};

  const auto text = [](int family, const void* bytes) -> std::string {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    return inet_ntop(family, bytes, buffer.data(), buffer.size());
  };
  if (IN6_IS_ADDR_V4MAPPED(&v6)) return Of(text(AF_INET, &v6.s6_addr[12]));
  std::string host = text(AF_INET6, &v6);
  std::fill_n(&v6.s6_addr[8], 8, 0);
  return {std::move(host), text(AF_INET6, &v6) + "/64"};
}

}  // namespace pqkx::server
