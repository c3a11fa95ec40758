// Version 2 of the PROXY protocol, as section 2.2 of HAProxy's proxy-protocol.txt defines it: a
// header with which a TCP proxy starts each connection, to say whom it is for.
#pragma once

#include <array>

#include "pqkx/bytes.h"

namespace pqkx::net {

// What starts a connection that a proxy makes for itself, such as a health check.
inline constexpr std::string_view kLocalProxyHeader{"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0", 16};

// Takes a header in pieces of any size, and keeps only its first bytes. The TLVs that may follow
// the addresses are skipped, a checksum among them, as the specification allows.
class ProxyHeader {
 public:
  // How many more bytes surely belong to it. Zero once it is whole.
  size_t missing() const;

  // `piece` has at most missing() bytes. A wrong signature is refused at its first wrong byte.
  Status Add(ByteView piece);

  size_t size() const { return size_; }

  // Of a whole header. Empty if the proxy speaks for itself, or its caller came by other than TCP.
  std::string caller() const;

 private:
  static constexpr size_t kFixedBytes = kLocalProxyHeader.size();
  static constexpr size_t kV4AddressBytes = 12;
  static constexpr size_t kV6AddressBytes = 36;

  Status CheckFixedPart() const;
  size_t address_bytes() const;
  size_t stated_length() const { return kept_[14] << 8 | kept_[15]; }

  std::array<uint8_t, kFixedBytes + kV6AddressBytes> kept_{};
  size_t size_ = 0;
};

}  // namespace pqkx::net
