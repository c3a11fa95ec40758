#include "pqkx/config/address_range.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "common/config/typed_text.h"
#include "pqkx/client/address.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

constexpr int kBitsBeforeV4 = 96;
constexpr std::array<uint8_t, kBitsBeforeV4 / 8> kBytesBeforeV4{0, 0, 0, 0, 0,    0,
                                                                0, 0, 0, 0, 0xff, 0xff};

}  // namespace

std::optional<AddressRange> AddressRange::OfAddress(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string v6 =
      (text.find(':') == std::string_view::npos ? "::ffff:" : "") + std::string(text);
  // Without a dot, the text could pass for the last group of an IPv6 address.
  if (text.find_first_of(".:") == std::string_view::npos) return std::nullopt;
  AddressRange range;
  if (inet_pton(AF_INET6, v6.c_str(), range.bytes_.data()) != 1) return std::nullopt;
  return range;
}

Result<AddressRange> AddressRange::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  std::string host(text.substr(0, slash));
  if (host.find('.') != std::string::npos &&
      host.find_first_not_of("0123456789.") == std::string::npos) {
    host = PQKX_TRY(client::Address::Parse(host)).host;
  }
  const std::optional<AddressRange> address = OfAddress(host);
  if (!address) {
    return Error(Reason::kInvalidArgument,
                 "expected an address or a range in numbers and without a port, such as 10.0.0.5, "
                 "10.0.0.0/24 or fd00::/64, not ",
                 Quoted(text));
  }
  if (slash == std::string_view::npos) return *address;

  const int skipped = host.find(':') == std::string_view::npos ? kBitsBeforeV4 : 0;
  const char* const end = text.data() + text.size();
  uint8_t bits = 0;
  const auto parsed = std::from_chars(text.data() + slash + 1, end, bits);
  if (parsed.ec != std::errc() || parsed.ptr != end || skipped + bits > 128) {
    return Error(Reason::kInvalidArgument, "expected a number from 0 to ", 128 - skipped,
                 " after the slash in ", Quoted(text));
  }
  const AddressRange range = address->WithPrefix(skipped + bits);
  // `ip address` shows one host that way, and to guess wrong would trust all its neighbours.
  if (range.bytes_ != address->bytes_) {
    return Error(Reason::kInvalidArgument, Quoted(text), " is ambiguous; write ",
                 address->ToString(), " for the one address, or ", range.ToString(),
                 " for the range");
  }
  return range;
}

bool AddressRange::Contains(std::string_view address) const {
  const std::optional<AddressRange> one = OfAddress(address);
  return one && one->is_v4() == is_v4() && one->WithPrefix(bits_) == *this;
}

std::string AddressRange::ToString() const {
  const int skipped = is_v4() ? kBitsBeforeV4 : 0;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes_[skipped / 8], text.data(), text.size());
  return text.data() + (bits_ == 128 ? "" : "/" + std::to_string(bits_ - skipped));
}

AddressRange AddressRange::WithPrefix(int bits) const {
  AddressRange range = *this;
  range.bits_ = bits;
  for (uint8_t& byte : range.bytes_) {
    byte &= 0xff00 >> std::clamp(bits, 0, 8);
    bits -= 8;
  }
  return range;
}

bool AddressRange::is_v4() const {
  return std::equal(kBytesBeforeV4.begin(), kBytesBeforeV4.end(), bytes_.begin());
}

Result<AddressRanges> ParseAddressRanges(std::string_view list) {
  AddressRanges ranges;
  for (const std::string_view item : Split(list, kListSeparators)) {
    ranges.push_back(PQKX_TRY(AddressRange::Parse(item)));
  }
  return ranges;
}

}  // namespace pqkx::config
