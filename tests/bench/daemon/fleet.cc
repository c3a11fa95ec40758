// Many real nodes in one process, each with its own identity and connection, as a hub's peers.
//
//   fleet FIRST_NUMBER COUNT HUB_FINGERPRINT call|answer [HUB_ADDRESS INTERVAL]
//
// It prints NAME,FINGERPRINT,ENDPOINT for each node and then "ready". Callers begin at SIGUSR1,
// within five seconds, as their back-offs would have them do. At SIGTERM it prints how many of its
// own handshakes succeeded and failed.
#include <grpcpp/grpcpp.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <random>
#include <thread>

#include "common/rpc/dialer.h"
#include "common/rpc/parse.h"
#include "pqkx/v1/exchange.grpc.pb.h"
#include "server/port/responder_stream.h"
#include "server/rpc/socket_intake.h"
#include "server/store/memory_store.h"
#include "server/system/listener.h"
#include "server/system/process.h"

namespace pqkx::server {
namespace {

class Fleet final : Monitor, Workers, exchange::PublicKeyCache {
 public:
  explicit Fleet(const Fingerprint& hub) : hub_{.name = "hub", .fingerprint = hub} {
    builder_.RegisterService(&service_);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    server_ = builder_.BuildAndStart();
    Serve(loop_, service_, &Methods::RequestGetInfo, [this](const auto& call) {
      v1::GetInfoResponse info;
      const ByteView key = Called(*call).identity().public_identity().bytes();
      info.set_identity_public_key(key.data(), key.size());
      call->Reply(rpc::Serialize(info));
    });
    Serve(loop_, service_, &Methods::RequestHandshake, [this](const auto& call) {
      const auto connection = std::make_shared<InboundConnection>();
      ServeHandshakes(call, std::make_shared<ResponderSession>(Called(*call), connection));
    });
  }

  void Add(const std::string& name, bool listens) {
    Node& node = nodes_.emplace_back(
        Environment{loop_, *this, dialer_, store_, *this, *this, SystemRandom()},
        Identity::Generate(SystemRandom()).value(), config::Limits(),
        AllowList::Parse("all", {FindKem(kDefaultScheme).value()}).value());
    std::cout << name << ',' << node.identity().fingerprint().ToHex() << ',';
    if (listens) {
      node.ChangePeers({}, {hub_});
      listeners_.push_back(std::move(Listener::OnTcp(reactor_, {"127.0.0.1", 0}).value().front()));
      listeners_.back()->Start([this](int fd, const auto& /*caller*/) { intake_.Adopt(fd); });
      by_endpoint_[listeners_.back()->address()] = &node;
      std::cout << listeners_.back()->address();
    }
    std::cout << '\n';
  }

  void CallAtSignal(const client::Address& address, std::chrono::seconds interval) {
    hub_.endpoints = {address};
    hub_.rotate = interval;
    reactor_.OnSignal(SIGUSR1, [this] { loop_.Post([this] { StartCalling(); }); });
  }

  [[noreturn]] void Run() {
    reactor_.OnSignal(SIGTERM, [this] {
      std::cout << "succeeded " << succeeded_ << " failed " << failed_ << '\n' << std::flush;
      _exit(0);
    });
    std::thread([this] { reactor_.Run(); }).detach();
    std::cout << "ready\n" << std::flush;
    for (;;) loop_.RunOne();
  }

 private:
  using Generated = v1::ExchangeService;
  using Methods =
      Generated::WithRawMethod_GetInfo<Generated::WithRawMethod_Handshake<Generated::Service>>;

  Node& Called(const ServerCall& call) {
    const grpc::string_ref endpoint = call.context.ExperimentalGetAuthority();
    return *by_endpoint_.at({endpoint.begin(), endpoint.end()});
  }

  void StartCalling() {
    std::mt19937 engine(std::random_device{}());
    std::uniform_int_distribution<async::Duration::rep> delay(
        0, async::Duration(Rotation::kLongestBackoff).count());
    for (Node& node : nodes_) {
      timers_.emplace_back(loop_).Set(loop_.Now() + async::Duration(delay(engine)),
                                      [this, &node] { node.ChangePeers({}, {hub_}); });
    }
  }

  void CountHandshake(Side side, const Kem& /*kem*/, int /*attempts*/,
                      std::optional<async::Duration> latency) override {
    if (side == Side::kInitiator) ++(latency ? succeeded_ : failed_);
  }
  void CountRefusal(Reason /*reason*/) override {}
  void SetOpenStreams(size_t /*count*/) override {}
  bool Logs(Level level) const override { return level == Level::kWarning; }
  void Write(Level /*level*/, const std::string& line) override { std::cerr << line << '\n'; }

  void Run(const Source& /*source*/, const void* /*caller*/, bool /*slow*/, async::Job work,
           async::Job done) override {
    work();
    done();
  }

  // Each node fetches the hub's key for itself, as on its first day.
  Bytes Find(const Fingerprint& /*fingerprint*/) override { return {}; }
  void Keep(const PublicIdentity& /*identity*/) override {}
  void Forget(const Fingerprint& /*fingerprint*/) override {}

  config::Peer hub_;
  net::Reactor reactor_;
  Methods service_;
  grpc::ServerBuilder builder_;
  SocketIntake intake_{builder_};
  rpc::EventLoop loop_{builder_.AddCompletionQueue()};
  std::unique_ptr<grpc::Server> server_;
  rpc::GrpcDialer dialer_{loop_};
  MemoryStore store_{loop_};
  std::deque<Node> nodes_;
  std::deque<async::Timer> timers_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::map<std::string, Node*> by_endpoint_;
  std::atomic<int> succeeded_ = 0;
  std::atomic<int> failed_ = 0;
};

}  // namespace
}  // namespace pqkx::server

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  pqkx::server::PrepareProcess();
  pqkx::server::Fleet fleet(pqkx::Fingerprint::Parse(words.at(3)).value());
  const bool calls = words.at(4) == "call";
  const int first = std::stoi(words.at(1));
  for (int number = first; number < first + std::stoi(words.at(2)); ++number) {
    fleet.Add("peer-" + std::to_string(number), !calls);
  }
  if (calls) {
    fleet.CallAtSignal(pqkx::client::Address::Parse(words.at(5)).value(),
                       std::chrono::seconds(std::stoi(words.at(6))));
  }
  fleet.Run();
}
