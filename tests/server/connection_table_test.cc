#include "server/limits/connection_table.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <list>

#include "pqkx/config/descriptor.h"

namespace pqkx::server {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Connections : public testing::Test {
 protected:
  void SetUp() override {
    socklen_t size = sizeof address_;
    ASSERT_EQ(bind(listener_.get(), address(), size), 0);
    ASSERT_EQ(listen(listener_.get(), 1), 0);
    ASSERT_EQ(getsockname(listener_.get(), address(), &size), 0);
  }

  // Returns the daemon's end of a connection, on which `bytes` wait unread.
  int Admit(const Source& source, size_t bytes) {
    const int caller = sockets_.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get();
    EXPECT_EQ(connect(caller, address(), sizeof address_), 0);
    const int fd = sockets_.emplace_back(accept(listener_.get(), nullptr, nullptr)).get();
    Bytes data(bytes);
    EXPECT_TRUE(config::WriteAll(caller, data));
    EXPECT_EQ(recv(fd, data.data(), bytes, MSG_PEEK | MSG_WAITALL), static_cast<ssize_t>(bytes));
    EXPECT_TRUE(table_.Admit(fd, source, 100));
    return fd;
  }

  static bool CanRead(int fd) {
    char byte = 0;
    return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  config::Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  std::list<config::Descriptor> sockets_;
  ConnectionTable table_;
};

TEST_F(Connections, TheFewestSourcesThatSentHalfAreResetAndTheirBytesDropped) {
  const std::vector heavy{Admit("a", 200), Admit("a", 200), Admit("b", 300)};
  const std::vector light{Admit("c", 250), Admit("d", 50)};
  EXPECT_THAT(table_.ResetHeaviestSources(), ElementsAre("a", "b"));
  for (const int fd : heavy) EXPECT_FALSE(CanRead(fd));
  for (const int fd : light) EXPECT_TRUE(CanRead(fd));
  EXPECT_THAT(table_.ResetHeaviestSources(), ElementsAre("c"));
}

TEST_F(Connections, ADescriptorThatNowNamesAnotherSocketIsLeftAlone) {
  const int reused = Admit("a", 100);
  const int other = Admit("b", 100);
  ASSERT_EQ(dup2(other, reused), reused);
  EXPECT_THAT(table_.ResetHeaviestSources(), ElementsAre("b"));
  EXPECT_THAT(table_.ResetHeaviestSources(), IsEmpty());
}

}  // namespace
}  // namespace pqkx::server
