#include "lab/emulated_link.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

#include "lab/relay.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/random.h"

namespace pqkx::lab {
namespace {

using namespace std::chrono_literals;
using config::Descriptor;
using testing::HasSubstr;

constexpr Clock::time_point kStart = Clock::time_point() + 1h;

// Offer, Answer, Confirm and Done, each sent the moment that the one before arrives.
Clock::duration HandshakeTime(const EmulatedLink& link, size_t offer, size_t answer) {
  Lane up(link);
  Lane down(link);
  return down.Send(up.Send(down.Send(up.Send(kStart, offer), answer), 32), 32) - kStart;
}

TEST(Lane, FiftyMillisecondsOfRoundTripAddAHundredToAHandshake) {
  EXPECT_EQ(HandshakeTime({}, 1216, 1120), 0ms);
  EXPECT_EQ(HandshakeTime({.rtt_us = 50'000}, 1216, 1120), 100ms);
}

TEST(Lane, SixtyFourKilobitsAddAnEighthOfAMillisecondForEachByte) {
  EXPECT_EQ(HandshakeTime({.bits_per_second = 64'000}, 1216, 1120), 300ms);
  EXPECT_EQ(HandshakeTime({.rtt_us = 50'000, .bits_per_second = 64'000}, 1216, 1120), 400ms);
}

TEST(Lane, BytesQueueForTheRateButNotForTheDelay) {
  Lane lane({.rtt_us = 200'000, .bits_per_second = 8'000});
  EXPECT_EQ(lane.Send(kStart, 10), kStart + 110ms);
  EXPECT_EQ(lane.Send(kStart + 1ms, 10), kStart + 120ms);
}

TEST(Lane, IdleTimeEarnsNoBurst) {
  Lane lane({.bits_per_second = 8'000});
  lane.Send(kStart, 1);
  EXPECT_EQ(lane.Send(kStart + 1min, 1000), kStart + 61s);
}

TEST(Established, ConnectingCostsTheClientARoundTrip) {
  const Established established({.rtt_us = 50'000}, kStart);
  EXPECT_EQ(established.client, kStart + 50ms);
  EXPECT_EQ(established.server, kStart + 75ms);
}

// The numbers of the packets with data that are lost, of 10,000.
std::vector<int> Losses(int seed, int lane_number, bool with_acknowledgements = false) {
  PacketLane lane({.packets = PacketShape{.loss_percent = 5, .seed = seed}}, lane_number);
  std::vector<int> lost;
  for (int i = 0; i < 10'000; ++i) {
    if (with_acknowledgements) lane.Send(kStart, 52, false);
    if (!lane.Send(kStart, 1500, true)) lost.push_back(i);
  }
  return lost;
}

TEST(PacketLane, ASeedRepeatsTheLossesHoweverManyAcknowledgementsPass) {
  EXPECT_NEAR(Losses(1, 0).size(), 500, 70);
  EXPECT_EQ(Losses(1, 0), Losses(1, 0, true));
  EXPECT_NE(Losses(1, 0), Losses(2, 0));
  EXPECT_NE(Losses(1, 0), Losses(1, 1));
}

TEST(PacketLane, JitterAddsUpToItsFigureAndKeepsTheOrder) {
  PacketLane lane({.rtt_us = 40'000, .packets = PacketShape{.jitter_us = 10'000}}, 0);
  std::vector<Clock::duration> delays;
  for (int i = 0; i < 500; ++i) {
    const Clock::time_point now = kStart + i * 1s;
    const Clock::time_point first = lane.Send(now, 100, true).value();
    EXPECT_GE(lane.Send(now, 100, true).value(), first);
    delays.push_back(first - now);
  }
  const auto [least, most] = std::ranges::minmax(delays);
  EXPECT_TRUE(least >= 20ms && least < 21ms);
  EXPECT_TRUE(most > 29ms && most <= 30ms);
}

TEST(ParseLoss, TakesOnlyWhatIsSurelyAPercentage) {
  EXPECT_EQ(ParseLoss("2%").value(), 2);
  EXPECT_EQ(ParseLoss(" 0.5 %").value(), 0.5);
  EXPECT_EQ(ParseLoss("0").value(), 0);
  for (const char* text : {"", "2", "0.02", "%", "-1%", "51%", "nan%", "1,5%", "0x", "0.00001%"}) {
    EXPECT_FALSE(ParseLoss(text)) << text;
  }
}

TEST(ParseRate, ReadsWhatPeopleType) {
  for (const char* text : {"64kbit", "64 kbit/s", "64Kbps", "64kb/s", "64000bit", " 0.064Mbit"}) {
    EXPECT_EQ(ParseRate(text).value(), 64'000) << text;
  }
  EXPECT_EQ(ParseRate("10Gbit").value(), 10'000'000'000);
}

TEST(ParseRate, RefusesWhatIsAmbiguousOrOutOfRange) {
  for (const char* text : {"", "64", "64k", "kbit", "0kbit", "-1kbit", "1,5Mbit", "nanbit",
                           "infbit", "999Gbit", "64kB"}) {
    EXPECT_FALSE(ParseRate(text)) << text;
  }
  EXPECT_THAT(ParseRate("8kB/s").error().message(), HasSubstr("is in bytes"));
}

TEST(FindLink, IgnoresCaseAndHyphensAndListsThePresets) {
  EXPECT_EQ(FindLink("Wi-Fi")->name, "wifi");
  EXPECT_EQ(FindLink("NBIoT")->name, "nb-iot");
  EXPECT_EQ(FindLink("lte")->ToString(), "lte (50 ms round trip, 5 Mbit/s)");
  EXPECT_THAT(FindLink("5g").error().message(), HasSubstr("lan, wifi, lte, satellite, nb-iot"));
}

// A client and a server on loopback, joined through a relay.
class Relayed {
 public:
  explicit Relayed(const EmulatedLink& link) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(bind(listener.get(), generic, size), 0);
    EXPECT_EQ(listen(listener.get(), 1), 0);
    EXPECT_EQ(getsockname(listener.get(), generic, &size), 0);
    relay.emplace(client::Address{"127.0.0.1", ntohs(address.sin_port)}, link);
    address.sin_port = htons(relay->address().port);
    EXPECT_EQ(connect(client.get(), generic, size), 0);
    server.emplace(accept(listener.get(), nullptr, nullptr));
  }

  std::optional<Relay> relay;
  Descriptor client{socket(AF_INET, SOCK_STREAM, 0)};
  std::optional<Descriptor> server;
};

// Sends, closes that direction, and returns all that came out of the other end.
Bytes Transfer(const Descriptor& from, const Descriptor& to, const Bytes& bytes) {
  const std::jthread sender([&] {
    EXPECT_EQ(send(from.get(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
    shutdown(from.get(), SHUT_WR);
  });
  Bytes received(bytes.size() + 1);
  received.resize(recv(to.get(), received.data(), received.size(), MSG_WAITALL));
  return received;
}

TEST(Relay, CarriesAndCountsMoreThanItCanHoldAndPassesOnEachClose) {
  Bytes large(6 << 20);
  SystemRandom().Fill(large).value();
  const Relayed ends({.rtt_us = 100'000});
  EXPECT_TRUE(Transfer(ends.client, *ends.server, large) == large);
  EXPECT_EQ(Transfer(*ends.server, ends.client, {1, 2, 3}), Bytes({1, 2, 3}));
  EXPECT_THAT(ends.relay->counts(), testing::FieldsAre(6 << 20, 3, testing::_));
}

// Only the lower bound, which no load can break.
TEST(Relay, NeverDeliversBeforeTheModelDoes) {
  const Clock::time_point start = Clock::now();
  const Relayed ends({.rtt_us = 40'000, .bits_per_second = 800'000});
  Transfer(ends.client, *ends.server, Bytes(3000));
  Transfer(*ends.server, ends.client, Bytes(2000));
  EXPECT_GE(Clock::now() - start, 40ms + 40ms + 50ms);
}

}  // namespace
}  // namespace pqkx::lab
