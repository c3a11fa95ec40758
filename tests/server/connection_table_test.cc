#include "server/port/connection_table.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <list>

#include "pqkx/config/descriptor.h"

namespace pqkx::server {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using namespace std::chrono_literals;

class Connections : public testing::Test {
 protected:
  void SetUp() override {
    socklen_t size = sizeof address_;
    ASSERT_EQ(bind(listener_.get(), address(), size), 0);
    ASSERT_EQ(listen(listener_.get(), 1), 0);
    ASSERT_EQ(getsockname(listener_.get(), address(), &size), 0);
  }

  // Returns the daemon's end of a connection, on which `hundreds` of bytes wait unread.
  int Admit(const Source& source, size_t hundreds) {
    const size_t bytes = 100 * hundreds;
    const int caller = sockets_.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get();
    EXPECT_EQ(connect(caller, address(), sizeof address_), 0);
    const int fd = sockets_.emplace_back(accept(listener_.get(), nullptr, nullptr)).get();
    Bytes data(bytes);
    EXPECT_TRUE(config::WriteAll(caller, data));
    EXPECT_EQ(recv(fd, data.data(), bytes, MSG_PEEK | MSG_WAITALL), static_cast<ssize_t>(bytes));
    EXPECT_TRUE(table_.Admit(fd, CallerAddress::Of(source, fd), 100, kOpened));
    return fd;
  }

  InboundConnection& Find(const Source& source, int fd) {
    return *table_.Find(CallerAddress::Of(source, fd));
  }

  static bool CanRead(int fd) {
    char byte = 0;
    return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  static constexpr async::Time kOpened{1h};
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  config::Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  std::list<config::Descriptor> sockets_;
  ConnectionTable table_;
};

TEST_F(Connections, TheFewestSourcesThatSentHalfAreResetAndTheirBytesDropped) {
  const std::vector heavy{Admit("a", 200), Admit("a", 200), Admit("b", 300)};
  const std::vector light{Admit("c", 250), Admit("d", 50)};
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), ElementsAre("a", "b"));
  for (const int fd : heavy) EXPECT_FALSE(CanRead(fd));
  for (const int fd : light) EXPECT_TRUE(CanRead(fd));
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), ElementsAre("c"));
}

TEST_F(Connections, WhatCountsIsWhatAStrangerHoldsNow) {
  Find("busy", Admit("busy", 500)).bytes_consumed = 49'000;
  Find("peer", Admit("peer", 500)).is_peer = true;
  Admit("hoarder", 100);
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), ElementsAre("hoarder"));
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), IsEmpty());
}

TEST_F(Connections, AStrangersBytesAddUpAcrossItsConnections) {
  for (int i = 0; i < 5; ++i) Admit("spread", 20);
  for (int i = 0; i < 5; ++i) Find("peers", Admit("peers", 20)).is_peer = true;
  Admit("honest", 20);
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), ElementsAre("spread"));
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), IsEmpty());
}

TEST_F(Connections, AgeCutsAllButThoseThatCarryARotation) {
  const int plain = Admit("a", 1);
  const int rotating = Admit("b", 1);
  Find("b", rotating).rotations = 1;
  EXPECT_EQ(table_.ResetAged(60s, kOpened + 10s), kOpened + 60s);
  EXPECT_TRUE(CanRead(plain));
  EXPECT_EQ(table_.ResetAged(60s, kOpened + 60s), kOpened + 120s);
  EXPECT_FALSE(CanRead(plain));
  EXPECT_TRUE(CanRead(rotating));
  Find("b", rotating).rotations = 0;
  EXPECT_EQ(table_.ResetAged(60s, kOpened + 120s), async::kNever);
  EXPECT_FALSE(CanRead(rotating));
}

TEST_F(Connections, ADescriptorThatNowNamesAnotherSocketIsLeftAlone) {
  const int reused = Admit("a", 100);
  const int other = Admit("b", 100);
  ASSERT_EQ(dup2(other, reused), reused);
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), ElementsAre("b"));
  EXPECT_THAT(table_.ResetHeaviestSources(kOpened), IsEmpty());
}

}  // namespace
}  // namespace pqkx::server
