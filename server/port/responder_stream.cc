#include "server/port/responder_stream.h"

#include "common/rpc/parse.h"
#include "common/rpc/wire.h"

namespace pqkx::server {
namespace {

class GrpcResponderStream final : public ResponderStream,
                                  public std::enable_shared_from_this<GrpcResponderStream> {
 public:
  GrpcResponderStream(std::shared_ptr<HandshakeRpc> call, std::shared_ptr<ResponderSession> session)
      : call_(std::move(call)), session_(std::move(session)) {}

  void Start() {
    if (!session_->Start(shared_from_this())) return;
    Read();
    // No read is pending while an Offer waits for a worker, and its caller may leave meanwhile.
    call_->Attach(async::OnDrop([session = session_] { session->OnHangUp(); }));
  }

  void Send(const exchange::Response& response) override {
    const bool sent_headers = std::exchange(sent_headers_, true);
    if (response.step == exchange::Response::Step::kQueued) {
      if (sent_headers) return;
      call_->context.AddInitialMetadata(rpc::kQueuedHeader, "1");
      return call_->stream.SendInitialMetadata(KeepAlive());
    }
    writing_ = true;
    call_->stream.Write(rpc::Serialize(rpc::ToProto(response)),
                        call_->loop.Then([this, self = shared_from_this()](bool ok) {
                          writing_ = false;
                          if (status_) return Finish();
                          ok ? Read() : session_->OnHangUp();
                        }));
  }

  void Close(const Status& status) override {
    status_ = status ? grpc::Status::OK : rpc::ToGrpcStatus(status.error());
    // A status cannot overtake a message that the caller is not reading.
    writing_ ? call_->context.TryCancel() : Finish();
  }

  Result<KeyRequest> Decode(ByteView payload) const override {
    return rpc::DecodeKeyRequest(payload);
  }

 private:
  void Read() {
    call_->stream.Read(&received_, call_->loop.Then([this, self = shared_from_this()](bool ok) {
      ok ? session_->OnRequest(TakeRequest()) : session_->OnHangUp();
    }));
  }

  Result<exchange::Request> TakeRequest() {
    v1::HandshakeRequest request;
    PQKX_TRY(rpc::Parse(received_, request));
    return rpc::FromProto(request);
  }

  void Finish() { call_->stream.Finish(*status_, KeepAlive()); }

  void* KeepAlive() {
    return call_->loop.Then([self = shared_from_this()](bool /*ok*/) {});
  }

  std::shared_ptr<HandshakeRpc> call_;
  std::shared_ptr<ResponderSession> session_;
  grpc::ByteBuffer received_;
  bool sent_headers_ = false;
  bool writing_ = false;
  std::optional<grpc::Status> status_;
};

}  // namespace

void ServeHandshakes(std::shared_ptr<HandshakeRpc> call,
                     std::shared_ptr<ResponderSession> session) {
  std::make_shared<GrpcResponderStream>(std::move(call), std::move(session))->Start();
}

}  // namespace pqkx::server
