#include "pqkx/client/address.h"

#include "core/handshake/fixtures.h"

namespace pqkx::test {
namespace {

using client::Address;

TEST(Address, TakesEveryUsualForm) {
  for (const auto& [typed, full] : std::vector<std::pair<std::string, std::string>>{
           {"pi.local", "pi.local:7448"},
           {"pi_2:1", "pi_2:1"},
           {"10.0.0.2:65535", "10.0.0.2:65535"},
           {"::1", "[::1]:7448"},
           {"fd23::7448", "[fd23::7448]:7448"},
           {"[::1]", "[::1]:7448"},
           {"[fe80::1%eth0]:80", "[fe80::1%eth0]:80"}}) {
    EXPECT_EQ(Address::Parse(typed)->ToString(), full);
  }
  EXPECT_EQ(Address::ParseListen("[::]:0")->port, 0);
}

TEST(Address, RefusesTheRestAndSaysWhatToWrite) {
  for (const char* typed :
       {"", ":7448", "7448", "pi:", "pi:0", "pi:65536", "pi:-1", "pi:80x", "a b", "http://pi",
        "[::1", "[::1]80", "[pi]:80", "unix:/run/x", "pi:1:2", "fd23::2:7448"}) {
    EXPECT_THAT(Address::Parse(typed), FailsWith(Reason::kInvalidArgument, "HOST:PORT")) << typed;
  }
}

}  // namespace
}  // namespace pqkx::test
