#include "wireguard/link_events.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>

#include "pqkx/config/descriptor.h"

namespace pqkx::wireguard {

async::Handle OnLinkEvents(net::Reactor& reactor, async::Callback<const std::string&> changed) {
  const auto events = std::make_shared<config::Descriptor>(
      socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{.nl_family = AF_NETLINK,
                           .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  if (bind(events->get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
    return nullptr;  // The regular read-backs still find each change.
  }
  return reactor.OnReadable(events->get(), [events, changed = std::move(changed)] {
    static_assert(offsetof(ifinfomsg, ifi_index) == offsetof(ifaddrmsg, ifa_index));
    struct {
      nlmsghdr header;
      ifaddrmsg subject;
    } event{};
    std::array<char, IF_NAMESIZE> name{};
    while (read(events->get(), &event, sizeof event) > 0) {
      if (if_indextoname(event.subject.ifa_index, name.data()) != nullptr) changed(name.data());
    }
  });
}

}  // namespace pqkx::wireguard
