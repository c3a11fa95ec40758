// The floor of any transport: IK x-wing over a blocking socket, with no framing and no daemon.
//
//   tcp_contestants          the server; prints its port
//   tcp_contestants PORT
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "contest.h"
#include "pqkx/catalog.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/handshake.h"

namespace pqkx::bench {
namespace {

using config::Descriptor;

Identity IdentityOf(uint8_t host) {
  return Identity::FromSeed(Bytes(Identity::kSeedSize, host)).value();
}

sockaddr_in Loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int NewSocket() {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  Expect(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "no socket");
  return fd;
}

void Send(int fd, ByteView message) { Expect(config::WriteAll(fd, message), "a write failed"); }

// On loopback a message arrives whole. Empty at the connection's end.
Bytes Receive(int fd) {
  Bytes message(4096);
  message.resize(std::max<ssize_t>(read(fd, message.data(), message.size()), 0));
  return message;
}

[[noreturn]] void Serve(const Kem* kem) {
  const Descriptor listener(NewSocket());
  sockaddr_in address = Loopback(0);
  auto* const place = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  Expect(bind(listener.get(), place, size) == 0 && listen(listener.get(), 1) == 0 &&
             getsockname(listener.get(), place, &size) == 0,
         "cannot listen");
  std::cout << "listening on " << ntohs(address.sin_port) << '\n' << std::flush;
  const Identity identity = IdentityOf('b');
  for (;;) {
    const Descriptor caller(accept(listener.get(), nullptr, nullptr));
    for (Bytes offer; !(offer = Receive(caller.get())).empty();) {
      Bob bob(identity, {&kem, 1});
      Send(caller.get(),
           bob.ReceiveOffer({kem->name(), Pattern::kIK, offer}, SystemRandom()).value());
      Send(caller.get(), bob.ReceiveConfirm(Receive(caller.get()))->done.Seal());
    }
  }
}

int Connect(uint16_t port) {
  const int fd = NewSocket();
  const sockaddr_in address = Loopback(port);
  Expect(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
         "cannot connect");
  return fd;
}

// The server takes one connection at a time, so a warm one lasts only until a cold one is needed.
void Compete(const Kem* kem, uint16_t port) {
  const Alice::Options options{
      .kem = kem, .bob = IdentityOf('b').public_identity(), .identity = IdentityOf('a')};
  std::optional<Descriptor> connection;
  const auto shake_hands = [&] {
    const Stopwatch stopwatch;
    const int fd = connection ? connection->get() : connection.emplace(Connect(port)).get();
    Alice alice(options);
    Send(fd, alice.MakeOffer(SystemRandom()).value());
    alice.ReceiveAnswer(Receive(fd)).value();
    Send(fd, alice.MakeConfirm({}).value());
    alice.ReceiveDone(Receive(fd)).value();
    return stopwatch.Read();
  };
  RunContest({{"tcp-warm", shake_hands}, {"tcp-cold", [&] {
                                            connection.reset();
                                            return shake_hands();
                                          }}});
}

}  // namespace
}  // namespace pqkx::bench

int main(int argc, char** argv) {
  const pqkx::Kem* const kem = pqkx::FindKem("x-wing").value();
  if (argc != 2) pqkx::bench::Serve(kem);
  pqkx::bench::Compete(kem, std::stoi(argv[1]));
}
