#include <gmock/gmock.h>

#include "common/net/proxy_header.h"
#include "pqkx/config/settings.h"

namespace pqkx::config {
namespace {

using testing::HasSubstr;

TEST(AddressRange, HoldsWhatSharesItsPrefixAndFamily) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"10.0.0.5", "10.0.0.5", true},
      {"10.0.0.5", "10.0.0.4", false},
      {"10.0.4.0/22", "10.0.7.255", true},
      {"10.0.4.0/22", "10.0.8.0", false},
      {"10.0.4.0/22", "10.0.3.255", false},
      {"10.0.0.0/8", "::ffff:10.1.2.3", true},
      {"0.0.0.0/0", "192.0.2.1", true},
      {"0.0.0.0/0", "::1", false},
      {"::/0", "192.0.2.1", false},
      {"::/0", "fd00::1", true},
      {"fc00::/7", "FD00::1", true},
      {"fd00::/8", "fc00::1", false},
      {"[::1]", "::1", true},
      {"::ffff:10.0.0.0/104", "10.9.9.9", true},
      {"0.0.0.0/0", "local", false},
      {"::/0", "", false}};
  for (const auto& [text, address, held] : cases) {
    const AddressRange range = AddressRange::Parse(text).value();
    EXPECT_EQ(range.Contains(address), held) << text << " " << address;
    EXPECT_EQ(AddressRange::Parse(range.ToString()).value(), range);
  }
}

TEST(AddressRange, WhatCouldTrustTheWrongHostIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"10.0.0.5/24", "10.0.0.5 for the one address, or 10.0.0.0/24 for the range"},
      {"fd00::1/64", "fd00::/64 for the range"},
      {"10.0.0.0/33", "from 0 to 32"},
      {"10.0.0.0/256", "from 0 to 32"},
      {"10.0.0.0/", "from 0 to 32"},
      {"10.0.0.0/-0", "from 0 to 32"},
      {"10.0.0.0/255.0.0.0", "from 0 to 32"},
      {"::/129", "from 0 to 128"},
      {"10.0.0.5:7448", "without a port"},
      {"haproxy", "in numbers"},
      {"cafe", "in numbers"},
      {"10.0.0", "all four numbers"},
      {"010.0.0.1", "write 10.0.0.1"},
      {"10.0.0.*", "in numbers"},
      {std::string("10.0.0.1\0x", 10), "in numbers"}};
  for (const auto& [text, remedy] : cases) {
    const auto range = AddressRange::Parse(text);
    ASSERT_FALSE(range) << text;
    EXPECT_THAT(range.error().message(), HasSubstr(remedy));
  }
}

TEST(SettingsFile, TrustedProxiesAreAListOrOneText) {
  const AddressRanges expected = ParseAddressRanges("10.0.0.5,fd00::/64").value();
  ASSERT_EQ(expected.size(), 2);
  for (const std::string value : {"['10.0.0.5', 'FD00::/64']", "' 10.0.0.5/32, fd00:0::/64 '"}) {
    EXPECT_EQ(ParseSettings("trusted_proxies = " + value, "s.toml")->trusted_proxies, expected);
  }
  EXPECT_EQ(ParseSettings("trusted_proxies = []", "s.toml").value(), Settings());
}

// The caller or the refusal, for the bytes that follow the signature, taken `step` at a time.
std::string ReadHeader(const std::string& hex, size_t step) {
  const Bytes bytes = FromHex("0d0a0d0a000d0a515549540a" + hex).value();
  net::ProxyHeader header;
  while (header.missing() > 0) {
    const size_t size = std::min({step, header.missing(), bytes.size() - header.size()});
    if (size == 0) return "wants more";
    const Status added = header.Add(ByteView(bytes).subspan(header.size(), size));
    if (!added) return added.error().message();
  }
  return header.size() == bytes.size() ? header.caller() : "left some";
}

TEST(ProxyHeader, ReadsTheSameInPiecesOfAnySize) {
  const std::string v4 = "c0000201c6336407d4311d18";
  const std::string v6 = "20010db8" + std::string(22, '0') + "07" + std::string(40, '1');
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"2111000c" + v4, "192.0.2.1"},
      {"21210024" + v6, "2001:db8::7"},
      {"2111ffff" + v4 + "04fff0" + std::string(size_t{2} * 0xfff0, '0'), "192.0.2.1"},
      {"2111000c" + v4 + "50", "left some"},
      {"2111000d" + v4, "wants more"},
      {"20000000", ""},
      {"2011000c" + v4, ""},  // LOCAL's family and addresses are ignored.
      {"20ff0000", ""},
      {"21000000", ""},
      {"2112000c" + v4, ""},
      {"213100d8" + std::string(size_t{2} * 216, '6'), ""},
      {"2111000b" + v4, "its PROXY header is too short for its addresses"},
      {"2121000c" + v4, "its PROXY header is too short for its addresses"},
      {"2211000c" + v4, "its PROXY header has an unknown version or command"},
      {"3111000c" + v4, "its PROXY header has an unknown version or command"},
      {"2141000c" + v4, "its PROXY header has an unknown family or transport"},
      {"2113000c" + v4, "its PROXY header has an unknown family or transport"}};
  for (const auto& [hex, expected] : cases) {
    for (const size_t step : {1, 5, 17, 1 << 20}) {
      EXPECT_EQ(ReadHeader(hex, step), expected) << hex.substr(0, 40) << " by " << step;
    }
  }
}

}  // namespace
}  // namespace pqkx::config
