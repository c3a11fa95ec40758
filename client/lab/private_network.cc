#include "lab/private_network.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <future>
#include <system_error>
// After <net/if.h>, whose names they would otherwise take.
#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>

#include "pqkx/config/descriptor.h"

namespace pqkx::lab {
namespace {

// Above those of the tunnel devices that a kernel may put in every namespace.
constexpr int kWireIndex = 100;
constexpr int kTapIndex = 101;

int Checked(int result, const char* step) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), step);
  return result;
}

std::string Raw(const auto& value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

std::string Attribute(uint16_t type, const std::string& value) {
  std::string bytes = Raw(rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), type}) + value;
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

// One request of rtnetlink(7), as ip(8) would make it.
void Configure(uint16_t type, const std::string& body, const char* step) {
  const config::Descriptor kernel(
      Checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), step));
  const std::string request = Raw(nlmsghdr{static_cast<uint32_t>(NLMSG_LENGTH(body.size())), type,
                                           NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE}) +
                              body;
  Checked(send(kernel.get(), request.data(), request.size(), 0), step);
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } reply{};
  Checked(recv(kernel.get(), &reply, sizeof reply, 0), step);
  errno = -reply.outcome.error;
  Checked(reply.outcome.error, step);
}

void MakeDevices(int mtu) {
  const auto device = [&](int index, const std::string& name) {
    return Raw(ifinfomsg{.ifi_index = index}) + Attribute(IFLA_IFNAME, name + '\0') +
           Attribute(IFLA_MTU, Raw(mtu));
  };
  const std::string peer = Attribute(VETH_INFO_PEER, device(kTapIndex, "tap"));
  const std::string kind = Attribute(IFLA_INFO_KIND, "veth") + Attribute(IFLA_INFO_DATA, peer);
  Configure(RTM_NEWLINK, device(kWireIndex, "wire") + Attribute(IFLA_LINKINFO, kind),
            "making a veth pair (the kernel's module veth)");

  // The wire last, so that it has a carrier at once. Without ARP it addresses frames to itself.
  for (const int index : {kTapIndex, kWireIndex}) {
    constexpr unsigned kFlags = IFF_UP | IFF_NOARP;
    Configure(RTM_NEWLINK,
              Raw(ifinfomsg{.ifi_index = index, .ifi_flags = kFlags, .ifi_change = kFlags}),
              "starting the veth pair");
  }
}

void AddSide(const Side& side) {
  Configure(RTM_NEWADDR,
            Raw(ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = kWireIndex}) +
                Attribute(IFA_LOCAL, Raw(inet_addr(side.own))),
            "adding an address");
  // CUBIC is what Debian and Pi OS use, whatever this machine does.
  Configure(RTM_NEWROUTE,
            Raw(rtmsg{.rtm_family = AF_INET,
                      .rtm_dst_len = 32,
                      .rtm_table = RT_TABLE_MAIN,
                      .rtm_scope = RT_SCOPE_LINK,
                      .rtm_type = RTN_UNICAST}) +
                Attribute(RTA_DST, Raw(inet_addr(side.other))) +
                Attribute(RTA_PREFSRC, Raw(inet_addr(side.own))) +
                Attribute(RTA_OIF, Raw(kWireIndex)) +
                Attribute(RTA_METRICS, Attribute(RTAX_CC_ALGO, "cubic")),
            "adding a route that uses CUBIC (the kernel's module tcp_cubic)");
}

int OpenTap() {
  const char* step = "opening a packet socket";
  config::Descriptor tap(Checked(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), step));
  const sockaddr_ll place{
      .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP), .sll_ifindex = kTapIndex};
  Checked(bind(tap.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place), step);
  // The tap's queue starts a moment after the device, and until then would drop frames.
  const int on = 1;
  Checked(setsockopt(tap.get(), SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof on), step);
  const int room = 8 << 20;  // The kernel grants as much as net.core.rmem_max allows.
  Checked(setsockopt(tap.get(), SOL_SOCKET, SO_RCVBUF, &room, sizeof room), step);

  // With checksums left to the device, frames would come out without them, and unsegmented.
  ethtool_value off{.cmd = ETHTOOL_STXCSUM, .data = 0};
  ifreq request{.ifr_ifrn = {"wire"}};
  request.ifr_data = reinterpret_cast<char*>(&off);
  Checked(ioctl(tap.get(), SIOCETHTOOL, &request), "turning off the device's checksums");
  return tap.Release();
}

Error Refused(std::string_view cause) {
  return Error(
      Reason::kPermissionDenied,
      "a link with loss, jitter or an MTU needs a network namespace, and this system refuses one (",
      cause,
      "). Run this with sudo, or allow user namespaces: on Debian with `sysctl "
      "kernel.unprivileged_userns_clone=1 user.max_user_namespaces=1000`, on Ubuntu with `sysctl "
      "kernel.apparmor_restrict_unprivileged_userns=0`, and in Docker with `--security-opt "
      "seccomp=unconfined`, though not under QEMU. Other links, such as lte, need none of this");
}

}  // namespace

Status AllowPrivateNetworks() {
  // Root in a container may lack the capability, like anyone else.
  const bool privileged = prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 1 && geteuid() == 0;
  if (!privileged && unshare(CLONE_NEWUSER) != 0) {
    // The kernel's word for a limit of zero is "No space left on device".
    return Refused(errno == ENOSPC ? "user.max_user_namespaces is reached"
                                   : std::generic_category().message(errno));
  }
  try {
    InPrivateNetwork(ETH_DATA_LEN, close);
    return {};
  } catch (const std::system_error& failure) {
    if (failure.code() == std::errc::operation_not_permitted) return Refused(failure.what());
    return Error(Reason::kUnavailable,
                 "cannot make a link with loss, jitter or an MTU: ", failure.what());
  }
}

void InPrivateNetwork(int mtu, const std::function<void(int tap)>& build) {
  // A network namespace belongs to a thread, and there is no way back out of it.
  std::async(std::launch::async, [&] {
    Checked(unshare(CLONE_NEWNET), "making a network namespace");
    MakeDevices(mtu);
    AddSide(kNearSide);
    AddSide(kFarSide);
    build(OpenTap());
  }).get();
}

}  // namespace pqkx::lab
