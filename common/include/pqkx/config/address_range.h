#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pqkx/result.h"

namespace pqkx::config {

// An IP address, or a range of them in CIDR notation. No IPv6 range holds an IPv4 address.
class AddressRange {
 public:
  static Result<AddressRange> Parse(std::string_view text);

  // False unless `address` is numeric.
  bool Contains(std::string_view address) const;
  std::string ToString() const;

  bool operator==(const AddressRange&) const = default;

 private:
  static std::optional<AddressRange> OfAddress(std::string_view text);
  AddressRange WithPrefix(int bits) const;
  bool is_v4() const;

  std::array<uint8_t, 16> bytes_{};  // IPv4 is held as ::ffff:a.b.c.d.
  int bits_ = 128;                   // Of those bytes. The rest are zero.
};

using AddressRanges = std::vector<AddressRange>;

// With commas or spaces between them. There may be none.
Result<AddressRanges> ParseAddressRanges(std::string_view list);

}  // namespace pqkx::config
