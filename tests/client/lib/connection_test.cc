#include "pqkx/client/connection.h"

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "client/lib/test_bob.h"
#include "common/exchange/initiator.h"
#include "common/exchange/next_offer.h"
#include "common/http2/dialer.h"
#include "common/net/tcp_dial.h"
#include "support/noisy_kem.h"

namespace pqkx::test {
namespace {

using namespace std::chrono_literals;
using client::Connection;
using client::HandshakeOptions;
using client::HandshakeReport;
using exchange::Initiator;
using exchange::Limit;

// A loopback port. If it listens, the kernel accepts connections and nothing ever replies.
class SilentPort {
 public:
  static constexpr int kBacklog = 8;

  explicit SilentPort(bool listens) {
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    EXPECT_EQ(bind(socket_, address, size), 0);
    EXPECT_EQ(getsockname(socket_, address, &size), 0);
    if (listens) listen(socket_, kBacklog);
  }
  ~SilentPort() { close(socket_); }

  client::Address address() const { return {"127.0.0.1", ntohs(address_.sin_port)}; }

  void AcceptOne() const { close(accept(socket_, nullptr, nullptr)); }

  bool WasCalled() const {
    pollfd watched{.fd = socket_, .events = POLLIN};
    return poll(&watched, 1, 0) > 0;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

// ML-KEM-512, marked as slow.
class SlowKem final : public Kem {
 public:
  explicit SlowKem(const Kem& kem) : Kem(Slowed(kem.info())), kem_(kem) {}
  Result<KeyPair> Generate(Random& random) const override { return kem_.Generate(random); }

 private:
  static KemInfo Slowed(KemInfo info) {
    info.slow = true;
    return info;
  }
  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    return kem_.ParsePublicKey(bytes);
  }
  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    return kem_.ParseSecretKey(bytes);
  }

  const Kem& kem_;
};

class Calling : public testing::Test {
 protected:
  void Serve(TestBob::Fault fault = {}, uint8_t identity = 2) {
    const uint16_t port = bob_ ? bob_->address().port : 0;
    bob_.emplace(NumberedIdentity(identity), std::vector{kem_, &NoisyKem()}, port,
                 std::move(fault));
  }

  // Swallows a reply, until the client gives up.
  static TestBob::Fault Withhold(v1::HandshakeResponse::StepCase step) {
    return [step](grpc::ServerContext& context, const v1::HandshakeResponse& response) {
      while (response.step_case() == step && !context.IsCancelled())
        std::this_thread::sleep_for(1ms);
      return grpc::Status::OK;
    };
  }

  const Kem* const kem_ = FindKem("ml-kem-512").value();
  const HandshakeOptions nn_{.kem = kem_, .timeout = 60s};
  const HandshakeOptions ik_{.kem = kem_,
                             .bob = NumberedIdentity(2).fingerprint(),
                             .identity = NumberedIdentity(1),
                             .key_request = KeyRequest{"demo", 32},
                             .timeout = 60s};
  std::optional<TestBob> bob_;
};

TEST_F(Calling, HandshakesShareAStreamAndBobsKeyIsFetchedOnce) {
  Serve();
  Connection connection(bob_->address());
  size_t sent = 0;
  size_t received = 0;
  for (int i = 0; i < 3; ++i) {
    const HandshakeReport report = connection.Handshake(ik_);
    EXPECT_TRUE(bob_->seen().keys.contains(report.secret->id()));
    EXPECT_EQ(std::pair(report.pattern, report.attempts), std::pair(Pattern::kIK, 1));
    EXPECT_EQ(report.times.connect > 0s, i == 0);
    EXPECT_THAT((std::array{report.times.keygen, report.times.wait, report.times.decaps,
                            report.times.confirm}),
                testing::Each(testing::Gt(0s)));
    sent += report.bytes_sent;
    received += report.bytes_received;
  }
  const TestBob::Seen seen = bob_->seen();
  EXPECT_EQ(std::pair(seen.streams, seen.info_calls), std::pair(1, 1));
  EXPECT_EQ(std::pair(sent, received), std::pair(seen.bytes_in, seen.bytes_out));
  EXPECT_EQ(ToHex(seen.last_payload), "0a0464656d6f1020");
}

TEST_F(Calling, EachConnectionHasItsOwnSocket) {
  Serve();
  Connection first(bob_->address());
  Connection second({"localhost", bob_->address().port});
  Connection third(bob_->address());
  for (Connection* connection : {&first, &second, &third}) {
    ASSERT_TRUE(connection->Connect(60s) && connection->Connect(60s));
    EXPECT_EQ(connection->Handshake(nn_).times.connect, 0s);
  }
  EXPECT_EQ(bob_->seen().connections.size(), 3U);
  EXPECT_TRUE(first.CheckHealth(60s));
  EXPECT_EQ(first.GetInfo(60s)->version, "1\\x1b");
}

TEST_F(Calling, RetriesAreCountedAndRunningOutIsAnError) {
  Serve();
  Connection connection(bob_->address());
  int attempts = 0;
  for (int i = 0; i < 100; ++i) {
    const auto report =
        connection.Handshake({.kem = &NoisyKem(), .max_attempts = 60, .timeout = 60s});
    ASSERT_TRUE(bob_->seen().keys.contains(report.secret->id()));
    attempts += report.attempts;
  }
  EXPECT_GT(attempts, 110);
  EXPECT_EQ(bob_->seen().streams, 1);

  for (;;) {
    const auto report =
        connection.Handshake({.kem = &NoisyKem(), .max_attempts = 2, .timeout = 60s});
    if (report.secret) continue;
    EXPECT_THAT(report.secret, FailsWith(Reason::kAborted, "2 attempts"));
    EXPECT_FALSE(report.confirm_sent);
    break;
  }
}

TEST_F(Calling, ARestartOfThePeerCostsNoCall) {
  Serve();
  Connection connection(bob_->address());
  ASSERT_TRUE(connection.Handshake(ik_).secret);
  Serve();
  const HandshakeReport report = connection.Handshake(ik_);
  EXPECT_TRUE(bob_->seen().keys.contains(report.secret->id()));
  EXPECT_EQ(report.attempts, 1);
  Serve();
  EXPECT_TRUE(connection.GetInfo(60s));
}

TEST_F(Calling, NothingListeningIsSaidAtOnceAndLeavesNoBackOff) {
  const client::Address address = SilentPort(/*listens=*/false).address();
  Connection connection(address);
  for (const HandshakeOptions& options : {nn_, ik_}) {
    EXPECT_THAT(connection.Handshake(options).secret,
                FailsWith(Reason::kUnavailable,
                          "cannot connect to " + address.ToString() + ": Connection refused"));
  }
  bob_.emplace(NumberedIdentity(2), std::vector{kem_}, address.port);
  EXPECT_TRUE(connection.Handshake(ik_).secret);
}

TEST_F(Calling, AChangedIdentityShowsBothFingerprints) {
  Serve();
  Connection connection(bob_->address());
  ASSERT_TRUE(connection.Handshake(ik_).secret);
  Serve({}, /*identity=*/3);
  const HandshakeReport report = connection.Handshake(ik_);
  for (const uint8_t number : {2, 3}) {
    EXPECT_THAT(report.secret, FailsWith(Reason::kUnauthenticated,
                                         NumberedIdentity(number).fingerprint().ToHex()));
  }
}

TEST_F(Calling, ARefusalKeepsItsReasonAndTheConnection) {
  Serve();
  Connection connection(bob_->address());
  EXPECT_THAT(connection.Handshake({.kem = FindKem("x-wing").value(), .timeout = 60s}).secret,
              FailsWith(Reason::kFailedPrecondition, "allows ml-kem-512"));
  EXPECT_TRUE(connection.Handshake(nn_).secret);
  EXPECT_EQ(bob_->seen().connections.size(), 1U);
}

TEST_F(Calling, ATimeoutNamesItsPhase) {
  const SilentPort silent(/*listens=*/true);
  Connection mute(silent.address());
  HandshakeOptions options = ik_;
  options.timeout = 50ms;
  EXPECT_THAT(mute.Handshake(options).secret,
              FailsWith(Reason::kDeadlineExceeded, "0.05s while connecting"));
  EXPECT_THAT(mute.Connect(50ms), FailsWith(Reason::kDeadlineExceeded, "while connecting"));
  EXPECT_THAT(mute.GetInfo(50ms), FailsWith(Reason::kDeadlineExceeded, "while connecting"));

  options = nn_;
  for (const auto& [step, phase] : {std::pair(v1::HandshakeResponse::kAnswer, "for the Answer"),
                                    std::pair(v1::HandshakeResponse::kDone, "for Done")}) {
    Serve(Withhold(step));
    Connection connection(bob_->address());
    // On a busy machine a short timeout ends an earlier phase.
    for (options.timeout = 50ms;; options.timeout *= 2) {
      ASSERT_LT(options.timeout, 30s) << phase;
      const HandshakeReport report = connection.Handshake(options);
      if (!testing::Value(report.secret, FailsWith(Reason::kDeadlineExceeded, phase))) continue;
      EXPECT_EQ(report.confirm_sent, step == v1::HandshakeResponse::kDone);
      break;
    }
  }
}

TEST_F(Calling, AHandshakeIsNeverRepeatedAfterConfirm) {
  Serve([](grpc::ServerContext&, const v1::HandshakeResponse& response) {
    return response.has_done() ? grpc::Status(grpc::UNAVAILABLE, "gone") : grpc::Status::OK;
  });
  Connection connection(bob_->address());
  ASSERT_TRUE(connection.Connect(60s));
  EXPECT_THAT(connection.Handshake(ik_).secret, FailsWith(Reason::kUnavailable, "may or may not"));
  EXPECT_EQ(bob_->seen().keys.size(), 1U);
}

TEST_F(Calling, AReplyOutOfOrderGetsNoKey) {
  Serve([](grpc::ServerContext&, v1::HandshakeResponse& response) {
    response.mutable_done();
    return grpc::Status::OK;
  });
  EXPECT_THAT(Connection(bob_->address()).Handshake(nn_).secret,
              FailsWith(Reason::kFailedPrecondition, "out of order"));
}

TEST_F(Calling, AReplyThatDoesNotParseFailsAtOnce) {
  Serve([](grpc::ServerContext&, v1::HandshakeResponse& response) {
    response.GetReflection()->MutableUnknownFields(&response)->AddLengthDelimited(1, "\xff");
    return grpc::Status::OK;
  });
  EXPECT_THAT(Connection(bob_->address()).Handshake(nn_).secret,
              FailsWith(Reason::kFailedPrecondition, "damaged"));
}

TEST_F(Calling, ACompressedReplyIsNotInflated) {
  Serve([](grpc::ServerContext& context, v1::HandshakeResponse& response) {
    context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
    response.mutable_answer()->mutable_noise()->assign(1 << 20, '\0');
    return grpc::Status::OK;
  });
  const HandshakeReport report = Connection(bob_->address()).Handshake(nn_);
  EXPECT_FALSE(report.secret);
  EXPECT_EQ(report.bytes_received, 0U);
}

TEST_F(Calling, ProxyVariablesAreIgnored) {
  Serve();
  const SilentPort proxy(/*listens=*/true);
  setenv("grpc_proxy", ("http://" + proxy.address().ToString()).c_str(), 1);
  setenv("no_grpc_proxy", "none.invalid", 1);
  EXPECT_TRUE(Connection(bob_->address()).Handshake(nn_).secret);
  EXPECT_FALSE(proxy.WasCalled());
  unsetenv("grpc_proxy");
  unsetenv("no_grpc_proxy");
}

TEST_F(Calling, AnEndpointThatRefusesOrStaysSilentIsPassedOver) {
  Serve();
  const SilentPort silent(/*listens=*/true);
  const client::Address closed = SilentPort(/*listens=*/false).address();
  Connection connection = Connection::ToAny({closed, silent.address(), bob_->address()});
  EXPECT_TRUE(connection.Handshake(ik_).secret);
  EXPECT_TRUE(silent.WasCalled());
}

TEST(Dialing, AnAddressThatWasSilentWaitsForOneThatIsSlowToConnect) {
  const SilentPort silent(/*listens=*/true);
  const SilentPort slow(/*listens=*/true);
  net::Reactor loop;
  std::vector<Result<net::TcpConnection>> made;
  const auto dial = [&](exchange::DialRequest request) {
    return net::DialTcp(loop, std::move(request),
                        [&](auto done) { made.push_back(std::move(done)); });
  };
  // With its queue full, the kernel drops a SYN, which is sent again a second later.
  for (size_t queued = 1; queued <= SilentPort::kBacklog + 1; ++queued) {
    const auto filler = dial({{slow.address()}});
    while (made.size() < queued) loop.RunOne();
  }
  async::Timer make_room(loop);
  make_room.Set(loop.Now() + 500ms, [&] { slow.AcceptOne(); });
  const auto race = dial({{silent.address(), slow.address()}, {silent.address().ToString()}, 60s});
  while (made.size() < SilentPort::kBacklog + 2) loop.RunOne();
  EXPECT_EQ(made.back()->dialed.address, slow.address().ToString());
}

TEST_F(Calling, AnErrorNamesEachEndpoint) {
  const SilentPort one(/*listens=*/false);
  const SilentPort other(/*listens=*/false);
  const Status status = Connection::ToAny({one.address(), other.address()}).Connect(60s);
  for (const SilentPort* port : {&one, &other}) {
    EXPECT_THAT(status, FailsWith(Reason::kUnavailable, port->address().ToString()));
  }
}

class Initiating : public Calling {
 protected:
  Initiator& Make(Initiator::Options options) {
    Serve(std::move(fault_));
    return initiator_.emplace(loop_, dialer_, std::vector{bob_->address()}, std::move(options));
  }

  void Shake(const HandshakeOptions& options, async::Callback<HandshakeReport> done) {
    calls_.push_back(initiator_->Handshake(options, Limit::From(60s), std::move(done)));
  }

  TestBob::Fault fault_;
  std::vector<std::jthread> workers_;
  net::Reactor loop_;
  http2::Dialer dialer_{loop_};
  std::optional<Initiator> initiator_;
  std::vector<async::Handle> calls_;
};

TEST_F(Initiating, ManyAtOnceShareAFewStreams) {
  Make({.max_streams = 3});
  std::set<KeyId> ids;
  for (int i = 0; i < 50; ++i) Shake(ik_, [&](auto report) { ids.insert(report.secret->id()); });
  while (ids.size() < 50) loop_.RunOne();
  EXPECT_EQ(ids, bob_->seen().keys);
  EXPECT_LE(bob_->seen().streams, 3);
  EXPECT_EQ(bob_->seen().connections.size(), 1U);
}

TEST_F(Initiating, DestroyingTheInitiatorCancelsEachCallOnceAndLater) {
  fault_ = Withhold(v1::HandshakeResponse::kAnswer);
  Make({.max_streams = 2});
  std::vector<Reason> reasons;
  for (const HandshakeOptions& options : {nn_, ik_, nn_}) {
    Shake(options, [&](auto report) { reasons.push_back(report.secret.error().reason()); });
  }
  calls_.push_back(initiator_->GetInfo(
      Limit(), [&](const auto& info) { reasons.push_back(info.error().reason()); }));
  initiator_.reset();
  EXPECT_THAT(reasons, testing::IsEmpty());
  loop_.Poll();
  EXPECT_EQ(reasons, std::vector(4, Reason::kCancelled));
}

TEST_F(Initiating, TheEndOfAnIdleStreamIsNoticed) {
  int events = 0;
  Make({.keepalive = 5s, .on_stream_end = [&](const Error&) { events += 10; }});
  Shake(nn_, [&](auto report) { events += report.secret ? 1 : 100; });
  while (events == 0) loop_.RunOne();
  const std::jthread stopper([&] { bob_.reset(); });
  while (events == 1) loop_.RunOne();
  EXPECT_EQ(events, 11);
}

TEST_F(Initiating, ASlowSchemeRunsOffTheLoop) {
  const SlowKem slow(*kem_);
  Make({.offload = [&](const void* /*caller*/, bool is_slow, async::Job work, async::Job done) {
    EXPECT_TRUE(is_slow);
    workers_.emplace_back([this, work = std::move(work), done = std::move(done)] {
      work();
      loop_.Post(done);
    });
  }});
  std::optional<KeyId> id;
  Shake({.kem = &slow}, [&](auto report) { id = report.secret->id(); });
  while (!id) loop_.RunOne();
  EXPECT_TRUE(bob_->seen().keys.contains(*id));
  EXPECT_EQ(workers_.size(), 2U);
  workers_.clear();
}

TEST_F(Initiating, OnlyCallsThatOverlapCompeteForTheWorkers) {
  std::set<const void*> callers;
  Make({.offload = [&](const void* caller, bool slow, const async::Job& work,
                       const async::Job& done) {
    EXPECT_FALSE(slow);
    callers.insert(caller);
    work();
    done();
  }});
  for (const size_t at_once : {1, 1, 3}) {
    size_t ended = 0;
    for (size_t i = 0; i < at_once; ++i) {
      Shake(ik_, [&](auto report) { ended += report.secret ? 1 : 100; });
    }
    while (ended < at_once) loop_.RunOne();
    EXPECT_EQ(ended, at_once);
    EXPECT_EQ(callers.size() > 1, at_once > 1);
  }
}

TEST_F(Initiating, ABusyPeersNextOfferIsMadeAheadAndFitsOnlyTheSameHandshakeForAMoment) {
  int steps = 0;
  Make({.offload =
            [&](const void*, bool, const async::Job& work, const async::Job& done) {
              ++steps;
              work();
              done();
            },
        .offers_ahead = true});
  std::set<KeyId> ids;
  const auto was_ahead = [&](const HandshakeOptions& options, async::Duration pause = 0s) {
    bool paused = false;
    async::Timer timer(loop_);
    timer.Set(loop_.Now() + 20ms + pause, [&] { paused = true; });
    while (!paused) loop_.RunOne();
    steps = 0;
    const size_t before = ids.size();
    Shake(options, [&](auto report) { EXPECT_TRUE(ids.insert(report.secret->id()).second); });
    while (ids.size() == before && !HasFailure()) loop_.RunOne();
    return steps == 1;
  };
  EXPECT_FALSE(was_ahead(ik_));
  EXPECT_FALSE(was_ahead(ik_));
  // A stalled machine may miss the moment, so these two wait for it.
  while (!was_ahead(ik_)) ASSERT_LT(ids.size(), 20U);
  EXPECT_FALSE(was_ahead(nn_));
  while (!was_ahead(nn_)) ASSERT_LT(ids.size(), 40U);
  EXPECT_FALSE(was_ahead(nn_, exchange::NextOffer::kBusyGap));
}

}  // namespace
}  // namespace pqkx::test
