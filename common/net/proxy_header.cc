#include "common/net/proxy_header.h"

#include <arpa/inet.h>

#include <algorithm>

namespace pqkx::net {
namespace {

constexpr std::string_view kProxySignature = kLocalProxyHeader.substr(0, 12);

// The 13th byte is the version and the command, and the 14th the family and the transport.
constexpr uint8_t kLocalCommand = 0x20;
constexpr uint8_t kProxyCommand = 0x21;
constexpr uint8_t kTcpOverV4 = 0x11;
constexpr uint8_t kTcpOverV6 = 0x21;
constexpr int kLastFamily = 3;
constexpr int kLastTransport = 2;

}  // namespace

size_t ProxyHeader::missing() const {
  return kFixedBytes + (size_ < kFixedBytes ? 0 : stated_length()) - size_;
}

Status ProxyHeader::Add(ByteView piece) {
  if (size_ < kept_.size()) {
    std::copy_n(piece.begin(), std::min(piece.size(), kept_.size() - size_), &kept_[size_]);
  }
  size_ += piece.size();

  const std::string_view start = AsText(kept_).substr(0, std::min(size_, kProxySignature.size()));
  if (start.starts_with("PRO")) {
    return Error(Reason::kInvalidArgument, "it sent version 1 of the PROXY header");
  }
  // HTTP/2 starts with "PRI", so it takes three letters to tell which mistake was made.
  if (start == "P" || start == "PR") return {};
  if (!kProxySignature.starts_with(start)) {
    return Error(Reason::kInvalidArgument, "it sent no PROXY header");
  }
  return size_ < kFixedBytes ? Status() : CheckFixedPart();
}

Status ProxyHeader::CheckFixedPart() const {
  if (kept_[12] == kLocalCommand) return {};
  if (kept_[12] != kProxyCommand) {
    return Error(Reason::kInvalidArgument, "its PROXY header has an unknown version or command");
  }
  if (kept_[13] >> 4 > kLastFamily || (kept_[13] & 0xf) > kLastTransport) {
    return Error(Reason::kInvalidArgument, "its PROXY header has an unknown family or transport");
  }
  if (stated_length() < address_bytes()) {
    return Error(Reason::kInvalidArgument, "its PROXY header is too short for its addresses");
  }
  return {};
}

size_t ProxyHeader::address_bytes() const {
  if (kept_[12] != kProxyCommand) return 0;
  if (kept_[13] == kTcpOverV4) return kV4AddressBytes;
  return kept_[13] == kTcpOverV6 ? kV6AddressBytes : 0;
}

std::string ProxyHeader::caller() const {
  if (address_bytes() == 0) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(kept_[13] == kTcpOverV4 ? AF_INET : AF_INET6, &kept_[kFixedBytes], text.data(),
                   text.size());
}

}  // namespace pqkx::net
