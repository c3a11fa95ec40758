#include "server/system/caller_address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace pqkx::server {

CallerAddress CallerAddress::Of(std::string_view address, uint16_t port) {
  const std::string without_zone(address.substr(0, address.find('%')));
  in6_addr v6{};
  if (inet_pton(AF_INET6, without_zone.c_str(), &v6) != 1)
    return {without_zone, port, without_zone};

  const auto text = [](int family, const void* bytes) -> std::string {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    return inet_ntop(family, bytes, buffer.data(), buffer.size());
  };
  if (IN6_IS_ADDR_V4MAPPED(&v6)) return Of(text(AF_INET, &v6.s6_addr[12]), port);
  std::string host = text(AF_INET6, &v6);
  std::fill_n(&v6.s6_addr[8], 8, 0);
  return {std::move(host), port, text(AF_INET6, &v6) + "/64"};
}

CallerAddress AddressOfCaller(std::string_view uri) {
  if (!uri.starts_with("ipv4:") && !uri.starts_with("ipv6:")) return CallerAddress::Of("local", 0);
  const size_t colon = uri.rfind(':');
  uint16_t port = 0;
  std::from_chars(uri.data() + colon + 1, uri.data() + uri.size(), port);
  std::string_view address = uri.substr(0, colon).substr(4);
  address.remove_prefix(address.starts_with(":%5B") ? 4 : 1);
  return CallerAddress::Of(address, port);  // The closing bracket, "%5D", goes the way of a zone.
}

}  // namespace pqkx::server
