// Handshakes with a pqkxd, and gRPC's floor: messages of the same sizes, and no work.
//
//   grpc_contestants serve                    the bare server; prints its address
//   grpc_contestants PQKXD_ADDRESS BARE_ADDRESS SOCKET     of a daemon that knows it as "bob"
#include <grpcpp/grpcpp.h>

#include "common/rpc/queue.h"
#include "contest.h"
#include "pqkx/catalog.h"
#include "pqkx/client/connection.h"
#include "pqkx/client/local_client.h"
#include "pqkx/handshake.h"
#include "pqkx/v1/exchange.grpc.pb.h"

namespace pqkx::bench {
namespace {

constexpr size_t kTag = 16;
constexpr v1::Pattern kWithExchange = v1::PATTERN_NK;  // Asks the bare server to encapsulate.

const Kem& MlKem() { return *FindKem("ml-kem-768").value(); }

// One stream, and one GetInfo at a time, on one thread.
[[noreturn]] void ServeBare() {
  v1::ExchangeService::AsyncService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
      .AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0)
      .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
      .RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;

  const Kem& ml_kem = MlKem();
  v1::HandshakeResponse answer;
  answer.mutable_answer()->mutable_noise()->resize(ml_kem.info().sizes.ciphertext + kTag);
  v1::HandshakeResponse done;
  done.mutable_done()->mutable_noise()->resize(kTag);

  using Step = std::function<void()>;
  grpc::ServerContext stream_context;
  grpc::ServerAsyncReaderWriter<v1::HandshakeResponse, v1::HandshakeRequest> stream(
      &stream_context);
  v1::HandshakeRequest request;
  Step read;
  Step write = [&] {
    if (request.offer().pattern() == kWithExchange) {
      const auto sent = ml_kem.Encapsulate(AsBytes(request.offer().noise()), SystemRandom());
      std::ranges::copy(sent->ciphertext, answer.mutable_answer()->mutable_noise()->begin());
    }
    stream.Write(request.has_offer() ? answer : done, &read);
  };
  read = [&] { stream.Read(&request, &write); };
  service.RequestHandshake(&stream_context, &stream, queue.get(), queue.get(), &read);

  std::optional<grpc::ServerContext> context;
  std::optional<grpc::ServerAsyncResponseWriter<v1::GetInfoResponse>> responder;
  v1::GetInfoRequest info_request;
  Step listen;
  Step reply = [&] { responder->Finish({}, grpc::Status::OK, &listen); };
  listen = [&] {
    responder.reset();
    responder.emplace(&context.emplace());
    service.RequestGetInfo(&*context, &info_request, &*responder, queue.get(), queue.get(), &reply);
  };
  listen();

  for (;;) {
    void* step = nullptr;
    bool ok = false;
    if (queue->Next(&step, &ok) && ok) (*static_cast<Step*>(step))();
  }
}

// gRPC's own way of connecting, without what it would spend on features that pqkx does not use.
std::shared_ptr<grpc::Channel> NewChannel(const client::Address& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  for (const char* feature : {GRPC_ARG_ENABLE_RETRIES, GRPC_ARG_ENABLE_HTTP_PROXY,
                              GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, GRPC_ARG_HTTP2_BDP_PROBE,
                              GRPC_ARG_ENABLE_CHANNELZ}) {
    arguments.SetInt(feature, 0);
  }
  return grpc::CreateCustomChannel("ipv4:" + address.ToString(), grpc::InsecureChannelCredentials(),
                                   arguments);
}

class BareClient {
 public:
  explicit BareClient(const client::Address& address)
      : address_(address), stub_(NewChannel(address)) {
    offer_.mutable_offer()->set_scheme(MlKem().name());
    offer_.mutable_offer()->set_pattern(v1::PATTERN_NN);
    offer_.mutable_offer()->mutable_noise()->resize(MlKem().info().sizes.public_key);
    confirm_.mutable_confirm()->mutable_noise()->resize(kTag);
    stream_ = stub_.AsyncHandshake(&context_, &queue_, this);
    Await();
  }

  Elapsed TwoRoundTrips() {
    const Stopwatch stopwatch;
    RoundTrip(offer_);
    RoundTrip(confirm_);
    return stopwatch.Read();
  }

  // The KEM runs between the messages, on cores that have just woken, and not in a hot loop.
  Elapsed TwoRoundTripsWithExchange(const Kem& kem) {
    v1::HandshakeRequest offer = offer_;
    offer.mutable_offer()->set_pattern(kWithExchange);
    const Stopwatch stopwatch;
    {
      const KeyPair alice = kem.Generate(SystemRandom()).value();
      std::ranges::copy(alice.public_key, offer.mutable_offer()->mutable_noise()->begin());
      RoundTrip(offer);
      const ByteView answer = AsBytes(response_.answer().noise());
      alice.secret_key->Decapsulate(answer.first(answer.size() - kTag)).value();
    }
    RoundTrip(confirm_);
    return stopwatch.Read();
  }

  Elapsed WarmCall() {
    const Stopwatch stopwatch;
    Call(stub_);
    return stopwatch.Read();
  }

  Elapsed ColdCall() {
    const Stopwatch stopwatch;
    v1::ExchangeService::Stub stub(NewChannel(address_));
    Call(stub);
    return stopwatch.Read();
  }

 private:
  static void Call(v1::ExchangeService::Stub& stub) {
    grpc::ClientContext context;
    v1::GetInfoResponse response;
    Expect(stub.GetInfo(&context, {}, &response).ok(), "a bare call failed");
  }

  void RoundTrip(const v1::HandshakeRequest& request) {
    stream_->Write(request, this);
    stream_->Read(&response_, this);
    Await();
    Await();
  }

  void Await() {
    void* tag = nullptr;
    bool ok = false;
    Expect(queue_.Next(&tag, &ok) && ok, "the bare stream failed");
  }

  client::Address address_;
  grpc::CompletionQueue queue_;
  v1::ExchangeService::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::HandshakeRequest, v1::HandshakeResponse>>
      stream_;
  v1::HandshakeRequest offer_;
  v1::HandshakeRequest confirm_;
  v1::HandshakeResponse response_;
};

Elapsed Exchange(const Kem& kem) {
  const Stopwatch stopwatch;
  {
    const KeyPair alice = kem.Generate(SystemRandom()).value();
    const Encapsulation bob = kem.Encapsulate(alice.public_key, SystemRandom()).value();
    alice.secret_key->Decapsulate(bob.ciphertext).value();
  }
  return stopwatch.Read();
}

// A handshake's floor: the cryptography alone, on one thread.
struct InMemory {
  Elapsed both;
  Elapsed bob;
};

InMemory HandshakeInMemory(const Kem* kem, const Identity& hers, const Identity& his) {
  const Stopwatch stopwatch;
  Alice alice({.kem = kem, .bob = his.public_identity(), .identity = hers});
  Bob bob(his, {&kem, 1});
  const Bytes offer = alice.MakeOffer(SystemRandom()).value();
  const Stopwatch answering;
  const Bytes answer = bob.ReceiveOffer({kem->name(), Pattern::kIK, offer}, SystemRandom()).value();
  const Elapsed answered = answering.Read();
  alice.ReceiveAnswer(answer).value();
  const Bytes confirm = alice.MakeConfirm({}).value();
  const Stopwatch confirming;
  const Bytes done = bob.ReceiveConfirm(confirm)->done.Seal();
  const Elapsed of_bob = answered + confirming.Read();
  alice.ReceiveDone(done).value();
  return {stopwatch.Read(), of_bob};
}

// Each side derives a chain as often as a daemon does: to start, and for the next one's id.
InMemory ChainInMemory(const Kem* kem, const Identity& hers, const Identity& his) {
  static const SessionSecret last({});
  const auto derive = [&] { return Chain::From(last, hers.fingerprint(), his.fingerprint()); };
  const auto next_id = [&] { return Chain::IdOf(last, hers.fingerprint(), his.fingerprint()); };
  const Stopwatch stopwatch;
  Alice alice({.kem = kem, .chain = std::make_shared<Chain>(derive())});
  Bob bob(his, {&kem, 1});
  const Bytes offer = alice.MakeOffer(SystemRandom()).value();
  const Stopwatch answering;
  const Chain chain = derive();
  const Bytes answer =
      bob.ReceiveOffer({kem->name(), Pattern::kChain, offer, &chain}, SystemRandom()).value();
  const Elapsed answered = answering.Read();
  alice.ReceiveAnswer(answer).value();
  const Bytes confirm = alice.MakeConfirm({}).value();
  const Stopwatch confirming;
  const Bytes done = bob.ReceiveConfirm(confirm)->done.Seal();
  next_id();
  const Elapsed of_bob = answered + confirming.Read();
  alice.ReceiveDone(done).value();
  next_id();
  return {stopwatch.Read(), of_bob};
}

Elapsed WarmHandshake(client::Connection& connection, const client::HandshakeOptions& options) {
  const Stopwatch stopwatch;
  connection.Handshake(options).secret.value();
  return stopwatch.Read();
}

Elapsed ColdHandshake(const client::Address& address, const client::HandshakeOptions& options) {
  const Stopwatch stopwatch;
  client::Connection connection(address);
  connection.Handshake(options).secret.value();
  return stopwatch.Read();
}

// The peer soon forgets the key, so its store never fills.
Elapsed CreateKey(const client::LocalClient& local) {
  const Stopwatch stopwatch;
  local.CreateKey("bob", "bench", {.lifetime = std::chrono::seconds(1)}).value();
  return stopwatch.Read();
}

void Compete(const client::Address& daemon, const client::Address& bare_server,
             const char* socket) {
  const client::LocalClient local(socket);
  BareClient bare(bare_server);
  client::Connection connection(daemon);
  const auto bob = PublicIdentity::Parse(connection.GetInfo()->identity_public_key).value();
  const client::HandshakeOptions nn{.kem = &MlKem()};
  const client::HandshakeOptions ik{.kem = FindKem("x-wing").value(),
                                    .bob = bob.fingerprint(),
                                    .identity = Identity::Generate(SystemRandom()).value()};
  client::HandshakeOptions ik_with_key = ik;
  ik_with_key.bob = bob;
  const Identity other = Identity::Generate(SystemRandom()).value();
  const auto in_memory = [&] { return HandshakeInMemory(ik.kem, *ik.identity, other); };
  const auto chain_in_memory = [&] { return ChainInMemory(ik.kem, *ik.identity, other); };
  const client::HandshakeOptions chain{.kem = ik.kem,
                                       .chain = std::make_shared<Chain>(Chain::ForMeasuring())};

  RunContest({{"bare-round-trips", [&] { return bare.TwoRoundTrips(); }},
              {"bare-exchange", [&] { return bare.TwoRoundTripsWithExchange(*nn.kem); }},
              {"bare-call", [&] { return bare.WarmCall(); }},
              {"bare-cold-call", [&] { return bare.ColdCall(); }},
              {"exchange", [&] { return Exchange(*nn.kem); }},
              {"nn-warm", [&] { return WarmHandshake(connection, nn); }},
              {"ik-warm", [&] { return WarmHandshake(connection, ik); }},
              {"ik-in-memory", [&] { return in_memory().both; }},
              {"bob-in-memory", [&] { return in_memory().bob; }},
              {"chain-warm", [&] { return WarmHandshake(connection, chain); }},
              {"chain-in-memory", [&] { return chain_in_memory().both; }},
              {"bob-chain-in-memory", [&] { return chain_in_memory().bob; }},
              {"create-key", [&] { return CreateKey(local); }},
              {"ik-cold", [&] { return ColdHandshake(daemon, ik); }},
              {"ik-cold-known-key", [&] { return ColdHandshake(daemon, ik_with_key); }}});
}

}  // namespace
}  // namespace pqkx::bench

int main(int argc, char** argv) {
  using pqkx::client::Address;
  pqkx::rpc::PrepareGrpcLibrary();  // The yardstick gets the same tuning.
  if (argc != 4) pqkx::bench::ServeBare();
  pqkx::bench::Compete(Address::Parse(argv[1]).value(), Address::Parse(argv[2]).value(), argv[3]);
}
