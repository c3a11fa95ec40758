#include "common/rpc/dialer.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "common/net/socket.h"
#include "common/net/tcp_dial.h"
#include "common/rpc/initiator_stream.h"
#include "common/rpc/library.h"
#include "common/rpc/parse.h"
#include "common/rpc/status.h"
#include "common/rpc/wire.h"

namespace pqkx::rpc {
namespace {

grpc::ChannelArguments RemoteChannelArguments(const std::string& endpoint,
                                              async::Duration keepalive) {
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, endpoint);

  // A reply is measured only after it has been inflated, however large that makes it.
  arguments.SetInt(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE);
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);

  // Bandwidth probes would add a ping to most handshakes, and nothing reads channelz.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  if (keepalive.count() == 0) return arguments;

  // PeerConnection judges the pings. gRPC's fixed wait would kill a slow, healthy connection.
  constexpr int kOneDayMs = 86'400'000;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive / std::chrono::milliseconds(1));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kOneDayMs);
  // Later versions than 1.51 wait for this instead, and name it in no public header.
  arguments.SetInt("grpc.http2.ping_timeout_ms", kOneDayMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

client::ServerInfo ToServerInfo(const v1::GetInfoResponse& response) {
  const ByteView key = AsBytes(response.identity_public_key());
  client::ServerInfo info{.version = Printable(response.version()),
                          .identity_public_key = {key.begin(), key.end()}};
  for (const std::string& scheme : response.schemes()) info.schemes.push_back(Printable(scheme));
  return info;
}

// On the wire, a HealthCheckResponse is one integer in field 1.
bool IsServing(const google::protobuf::Int32Value& health) { return health.value() == 1; }

class GrpcChannel final : public exchange::Channel {
 public:
  GrpcChannel(EventLoop& loop, int fd, const std::string& endpoint, async::Duration keepalive)
      : loop_(loop),
        socket_(fd),
        channel_(grpc::CreateCustomInsecureChannelFromFd(
            endpoint, fd, RemoteChannelArguments(endpoint, keepalive))) {}

  std::unique_ptr<exchange::InitiatorStream> OpenStream() override {
    return NewInitiatorStream(loop_, channel_);
  }

  async::Handle GetInfo(async::Callback<Result<client::ServerInfo>> done) override {
    return Ask("/pqkx.v1.ExchangeService/GetInfo", ToServerInfo, std::move(done));
  }

  async::Handle CheckHealth(async::Callback<Result<bool>> done) override {
    return Ask("/grpc.health.v1.Health/Check", IsServing, std::move(done));
  }

  exchange::LinkReading Measure() const override { return socket_.Measure(); }
  void HurryPing() override { WakeGrpcTimers(); }

 private:
  // A unary call with an empty request.
  template <typename Response, typename Reply>
  async::Handle Ask(const char* method, Reply (*convert)(const Response&),
                    async::Callback<Result<Reply>> done) {
    struct Unary {
      grpc::ClientContext context;
      std::unique_ptr<grpc::ClientAsyncResponseReader<grpc::ByteBuffer>> reader;
      grpc::ByteBuffer received;
      grpc::Status status;
      async::Callback<Result<Reply>> done;
    };
    const auto call = std::make_shared<Unary>();
    call->done = std::move(done);
    call->reader =
        grpc::TemplatedGenericStub<v1::GetInfoRequest, grpc::ByteBuffer>(channel_).PrepareUnaryCall(
            &call->context, method, {}, loop_.queue());
    call->reader->StartCall();
    call->reader->Finish(&call->received, &call->status, loop_.Then([call, convert](bool) {
      const auto tell = std::exchange(call->done, nullptr);
      if (!tell) return;
      if (!call->status.ok()) return tell(RemoteError(call->status));
      Response response;
      const Status parsed = Parse(call->received, response);
      if (parsed) return tell(convert(response));
      tell(Error(Reason::kInternal, "it sent a bad reply: ", parsed.error().message()));
    }));
    return async::OnDrop([call] {
      if (std::exchange(call->done, nullptr)) call->context.TryCancel();
    });
  }

  EventLoop& loop_;
  net::BorrowedSocket socket_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

std::unique_ptr<exchange::Dial> GrpcDialer::Start(exchange::DialRequest request,
                                                  async::Callback<Result<exchange::Dialed>> done) {
  auto wrap = [&loop = loop_, keepalive = request.keepalive,
               done = std::move(done)](Result<net::TcpConnection> connected) {
    if (!connected) return done(connected.error());
    exchange::Dialed& dialed = connected->dialed;
    dialed.channel = std::make_shared<GrpcChannel>(loop, connected->socket->Release(),
                                                   dialed.endpoint, keepalive);
    done(std::move(dialed));
  };
  return net::DialTcp(loop_, std::move(request), std::move(wrap));
}

Bytes GrpcDialer::Encode(const KeyRequest& request) const { return EncodeKeyRequest(request); }

}  // namespace pqkx::rpc
