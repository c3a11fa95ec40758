#include "common/rpc/initiator.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>

#include "common/rpc/link.h"
#include "common/rpc/parse.h"
#include "common/rpc/status.h"

namespace pqkx::rpc {
namespace {

// A unary call with an empty request. It has no effect, so it is safe to repeat when an old
// connection turns out to be dead.
template <typename Response>
class Query final : public Call, public std::enable_shared_from_this<Query<Response>> {
 public:
  Query(std::shared_ptr<Link> link, std::string method, client::Duration timeout,
        Initiator::Callback<Result<Response>> done)
      : link_(std::move(link)),
        method_(std::move(method)),
        timer_(link_->loop()),
        done_(std::move(done)) {
    timer_.Set(TimeIn(timeout), [this, timeout] {
      Abort(link_->TimedOut(timeout, Phase()));
      link_->Distrust(channel_);
    });
  }

  void Begin() override {
    const bool reused = link_->has_channel() && !channel_;  // And this is the first try.
    channel_ = link_->channel();
    reader_ =
        grpc::TemplatedGenericStub<v1::GetInfoRequest, grpc::ByteBuffer>(channel_).PrepareUnaryCall(
            &context_.emplace(), method_, {}, link_->loop().queue());
    reader_->StartCall();
    reader_->Finish(&received_, &status_,
                    link_->loop().Then([self = this->shared_from_this(), reused](bool) {
                      self->OnFinished(reused);
                    }));
  }

  void Cancel() override { Abort(link_->Cancelled()); }

 private:
  std::string Phase() const {
    if (channel_->GetState(false) != GRPC_CHANNEL_READY) return std::string(kConnecting);
    return "waiting for the reply to " + method_.substr(method_.rfind('/') + 1);
  }

  void Abort(Error error) {
    timer_.Cancel();
    aborted_ = std::move(error);
    context_->TryCancel();
  }

  void OnFinished(bool reused) {
    reader_.reset();  // It lives in the context's memory.
    const bool lost = !status_.ok() && IsConnectionLoss(status_);
    if (lost && !aborted_) {
      link_->Distrust(channel_);
      if (reused) return Begin();
    }
    timer_.Cancel();
    link_->Remove(this->shared_from_this());
    if (aborted_) return done_(*aborted_);
    if (!status_.ok()) return done_(link_->Explain(status_, Phase()));
    Response response;
    if (const Status parsed = Parse(received_, response); !parsed) {
      return done_(Error(Reason::kInternal, link_->address(),
                         " sent a bad reply: ", parsed.error().message()));
    }
    done_(std::move(response));
  }

  std::shared_ptr<Link> link_;
  std::string method_;
  Timer timer_;
  Initiator::Callback<Result<Response>> done_;

  std::shared_ptr<grpc::Channel> channel_;
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<grpc::ByteBuffer>> reader_;
  grpc::ByteBuffer received_;
  grpc::Status status_;
  std::optional<Error> aborted_;
};

client::ServerInfo ToServerInfo(const v1::GetInfoResponse& response) {
  const ByteView key = AsBytes(response.identity_public_key());
  client::ServerInfo info{.version = Printable(response.version()),
                          .identity_public_key = {key.begin(), key.end()}};
  for (const std::string& scheme : response.schemes()) info.schemes.push_back(Printable(scheme));
  return info;
}

}  // namespace

std::shared_ptr<Call> NewInfoCall(std::shared_ptr<Link> link, client::Duration timeout,
                                  Initiator::Callback<Result<client::ServerInfo>> done) {
  return std::make_shared<Query<v1::GetInfoResponse>>(
      std::move(link), "/pqkx.v1.ExchangeService/GetInfo", timeout,
      [done = std::move(done)](const Result<v1::GetInfoResponse>& response) {
        if (!response) return done(response.error());
        done(ToServerInfo(*response));
      });
}

Initiator::Initiator(EventLoop& loop, client::Address address, Options options)
    : link_(std::make_shared<Link>(loop, std::move(address), std::move(options))) {}

Initiator::~Initiator() { link_->Close(); }

void Initiator::Connect(client::Duration timeout, Callback<Status> done) {
  link_->Add(NewConnectCall(link_, timeout, std::move(done)), /*needs_stream=*/true);
}

void Initiator::GetInfo(client::Duration timeout, Callback<Result<client::ServerInfo>> done) {
  link_->Add(NewInfoCall(link_, timeout, std::move(done)), /*needs_stream=*/false);
}

void Initiator::CheckHealth(client::Duration timeout, Callback<Status> done) {
  // On the wire, a HealthCheckResponse is one integer in field 1.
  using Health = google::protobuf::Int32Value;
  constexpr int kServing = 1;
  auto check = [link = link_, done = std::move(done)](const Result<Health>& health) {
    if (!health) return done(health.error());
    if (health->value() == kServing) return done({});
    done(Error(Reason::kUnavailable, link->address(), " says that it is not serving"));
  };
  link_->Add(std::make_shared<Query<Health>>(link_, "/grpc.health.v1.Health/Check", timeout,
                                             std::move(check)),
             /*needs_stream=*/false);
}

void Initiator::Handshake(client::HandshakeOptions options,
                          Callback<client::HandshakeReport> done) {
  link_->Add(NewHandshakeCall(link_, std::move(options), std::move(done)), /*needs_stream=*/true);
}

}  // namespace pqkx::rpc
