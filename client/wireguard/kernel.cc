#include "wireguard/kernel.h"

#include <linux/genetlink.h>
#include <linux/wireguard.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "wireguard/control_socket.h"

namespace pqkx::wireguard::kernel {
namespace {

// A peer takes 84 bytes of an attribute, whose length has 16 bits. An error quotes the request,
// and must fit in one read.
constexpr size_t kPeersInARequest = 256;
constexpr int kMostDumps = 3;

template <typename T>
ByteView BytesOf(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// Zeros stand for any bytes that are missing.
template <typename T>
T ValueAt(ByteView bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value),
              reinterpret_cast<uint8_t*>(&value));
  return value;
}

ByteView Skip(ByteView bytes, size_t size) {
  return bytes.subspan(std::min<size_t>(NLMSG_ALIGN(size), bytes.size()));
}

void PutAttribute(SecretBuffer& attributes, unsigned type, ByteView value) {
  attributes.Append(BytesOf(nlattr{.nla_len = static_cast<uint16_t>(sizeof(nlattr) + value.size()),
                                   .nla_type = static_cast<uint16_t>(type)}));
  attributes.Append(value);
  std::ranges::fill(attributes.Extend(NLMSG_ALIGN(value.size()) - value.size()), 0);
}

SecretBuffer NameAttribute(unsigned type, const std::string& name) {
  SecretBuffer attributes;
  PutAttribute(attributes, type, AsBytes({name.c_str(), name.size() + 1}));
  return attributes;
}

// The value of each attribute of that type.
std::vector<ByteView> FindAttributes(ByteView attributes, int type) {
  std::vector<ByteView> values;
  while (true) {
    const auto header = ValueAt<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return values;
    if ((header.nla_type & NLA_TYPE_MASK) == type) {
      values.push_back(attributes.first(header.nla_len).subspan(sizeof header));
    }
    attributes = Skip(attributes, header.nla_len);
  }
}

class Netlink {
 public:
  explicit Netlink(const Device& device) : socket_(device, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC) {}

  Status FindWireGuard() {
    if (socket_.descriptor() < 0) return socket_.Explain(errno);
    return Ask(CTRL_CMD_GETFAMILY, NLM_F_ACK, NameAttribute(CTRL_ATTR_FAMILY_NAME, WG_GENL_NAME),
               [this](ByteView attributes) {
                 for (const ByteView id : FindAttributes(attributes, CTRL_ATTR_FAMILY_ID)) {
                   family_ = ValueAt<uint16_t>(id);
                 }
               });
  }

  // Gives `hear` the attributes of each message of the reply. kAborted if the device changed
  // during a dump, which may then have left peers out.
  Status Ask(uint8_t command, int flags, SecretBuffer attributes,
             const std::function<void(ByteView)>& hear) const {
    SecretBuffer request;
    const size_t size = sizeof(nlmsghdr) + sizeof(genlmsghdr) + attributes.size();
    request.Append(BytesOf(nlmsghdr{.nlmsg_len = static_cast<uint32_t>(size),
                                    .nlmsg_type = family_,
                                    .nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | flags)}));
    request.Append(BytesOf(genlmsghdr{.cmd = command, .version = WG_GENL_VERSION}));
    request.Append(attributes.Expose());
    PQKX_TRY(socket_.Send(request.Expose()));

    bool interrupted = false;
    for (SecretBuffer datagram;; datagram.Truncate(0)) {
      PQKX_TRY(socket_.Receive(datagram));
      for (ByteView rest = datagram.Expose(); !rest.empty();) {
        const auto header = ValueAt<nlmsghdr>(rest);
        if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) {
          return socket_.Explain(EPROTO);
        }
        const ByteView body = rest.first(header.nlmsg_len).subspan(sizeof header);
        interrupted |= (header.nlmsg_flags & NLM_F_DUMP_INTR) != 0;
        if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR) {
          return Outcome(-ValueAt<int>(body), interrupted);
        }
        hear(Skip(body, sizeof(genlmsghdr)));
        rest = Skip(rest, header.nlmsg_len);
      }
    }
  }

 private:
  Status Outcome(int code, bool interrupted) const {
    // A kernel without WireGuard has no such interface.
    if (code != 0) return socket_.Explain(code == ENOENT ? ENODEV : code);
    return interrupted ? Error(Reason::kAborted, "WireGuard's peers keep changing") : Status();
  }

  ControlSocket socket_;
  uint16_t family_ = GENL_ID_CTRL;
};

// A peer with many allowed addresses goes on in later messages, which do not repeat its key.
void CollectKeys(ByteView device, PresharedKeys& keys) {
  for (const ByteView peers : FindAttributes(device, WGDEVICE_A_PEERS)) {
    for (const ByteView peer : FindAttributes(peers, 0)) {
      const auto public_key = FindAttributes(peer, WGPEER_A_PUBLIC_KEY);
      const auto key = FindAttributes(peer, WGPEER_A_PRESHARED_KEY);
      if (public_key.empty() || key.empty()) continue;
      keys.try_emplace(std::string(AsText(public_key.front())), key.front());
    }
  }
}

}  // namespace

Result<PresharedKeys> Read(const Device& device) {
  Netlink netlink(device);
  PQKX_TRY(netlink.FindWireGuard());
  for (int dump = 1;; ++dump) {
    PresharedKeys keys;
    const Status read =
        netlink.Ask(WG_CMD_GET_DEVICE, NLM_F_DUMP, NameAttribute(WGDEVICE_A_IFNAME, device.name),
                    [&keys](ByteView attributes) { CollectKeys(attributes, keys); });
    if (read) return keys;
    if (read.error().reason() != Reason::kAborted || dump == kMostDumps) return read.error();
  }
}

Status Write(const Device& device, const PresharedKeys& keys) {
  Netlink netlink(device);
  PQKX_TRY(netlink.FindWireGuard());
  for (auto next = keys.begin(); next != keys.end();) {
    SecretBuffer peers;
    for (size_t count = 0; count < kPeersInARequest && next != keys.end(); ++count, ++next) {
      SecretBuffer peer;
      PutAttribute(peer, WGPEER_A_PUBLIC_KEY, AsBytes(next->first));
      PutAttribute(peer, WGPEER_A_FLAGS, BytesOf(uint32_t{WGPEER_F_UPDATE_ONLY}));
      PutAttribute(peer, WGPEER_A_PRESHARED_KEY, next->second.Expose());
      PutAttribute(peers, NLA_F_NESTED, peer.Expose());
    }
    SecretBuffer request = NameAttribute(WGDEVICE_A_IFNAME, device.name);
    PutAttribute(request, NLA_F_NESTED | WGDEVICE_A_PEERS, peers.Expose());
    PQKX_TRY(netlink.Ask(WG_CMD_SET_DEVICE, NLM_F_ACK, std::move(request), [](ByteView) {}));
  }
  return {};
}

}  // namespace pqkx::wireguard::kernel
