#include "common/rpc/initiator_stream.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "common/rpc/parse.h"
#include "common/rpc/status.h"
#include "common/rpc/wire.h"

namespace pqkx::rpc {
namespace {

// Its pending operations keep it alive until the stream has ended.
class StreamOperations : public std::enable_shared_from_this<StreamOperations> {
 public:
  StreamOperations(EventLoop& loop, const std::shared_ptr<grpc::Channel>& channel)
      : loop_(loop), read_later_(loop) {
    // The headers then share a packet with the first Offer, and StartCall has no completion.
    context_.set_initial_metadata_corked(true);
    call_ = grpc::TemplatedGenericStub<v1::HandshakeRequest, grpc::ByteBuffer>(channel).PrepareCall(
        &context_, "/pqkx.v1.ExchangeService/Handshake", loop.queue());
    call_->StartCall(nullptr);
  }

  void Listen(exchange::InitiatorStream::Listener listener) { listener_ = std::move(listener); }

  void Send(v1::HandshakeRequest request) {
    if (writing_) {
      next_request_ = std::move(request);
      return;
    }
    writing_ = true;
    call_->Write(request, loop_.Then([this, self = shared_from_this()](bool ok) {
      writing_ = false;
      // If the write failed, so will the pending read.
      if (ok && next_request_) Send(*std::exchange(next_request_, std::nullopt));
    }));
    if (!std::exchange(started_, true)) ReadHeaders();
  }

  void Cancel() {
    listener_ = nullptr;
    context_.TryCancel();
  }

 private:
  void ReadHeaders() {
    call_->ReadInitialMetadata(loop_.Then([this, self = shared_from_this()](bool ok) {
      if (ok && context_.GetServerInitialMetadata().contains(kQueuedHeader)) {
        Tell(exchange::Response{.step = exchange::Response::Step::kQueued});
      }
      Read();
    }));
  }

  // gRPC reports a message that it cannot parse as the end of a stream that is in fact still open,
  // and Finish would then wait for ever. So it is given only bytes to read.
  void Read() {
    call_->Read(&received_, loop_.Then([this, self = shared_from_this()](bool ok) {
      if (!ok) return Finish();
      v1::HandshakeResponse response;
      (void)Parse(received_, response);  // A failure leaves it with no step.
      Tell(FromProto(response));
      // A read returns HTTP/2 credit for the last response. That takes a packet of its own unless a
      // request has just carried it, so let the listener send the next request first.
      read_later_.Set(loop_.Now(), [self] { self->Read(); });
    }));
  }

  void Finish() {
    call_->Finish(&status_, loop_.Then([this, self = shared_from_this()](bool) {
      Tell(RemoteError(status_));
    }));
  }

  void Tell(Result<exchange::Response> event) {
    if (const auto listener = listener_) listener(std::move(event));  // It may replace itself.
  }

  EventLoop& loop_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::HandshakeRequest, grpc::ByteBuffer>> call_;
  exchange::InitiatorStream::Listener listener_;
  grpc::ByteBuffer received_;
  grpc::Status status_;
  async::Timer read_later_;
  bool started_ = false;

  // gRPC allows one write at a time, and may report a write's end after the reply to it.
  bool writing_ = false;
  std::optional<v1::HandshakeRequest> next_request_;
};

class GrpcInitiatorStream final : public exchange::InitiatorStream {
 public:
  GrpcInitiatorStream(EventLoop& loop, const std::shared_ptr<grpc::Channel>& channel)
      : operations_(std::make_shared<StreamOperations>(loop, channel)) {}
  ~GrpcInitiatorStream() override { operations_->Cancel(); }

  void Listen(Listener listener) override { operations_->Listen(std::move(listener)); }

  size_t Send(const exchange::Request& request) override {
    v1::HandshakeRequest message = ToProto(request);
    const size_t size = message.ByteSizeLong();
    operations_->Send(std::move(message));
    return size;
  }

 private:
  std::shared_ptr<StreamOperations> operations_;
};

}  // namespace

std::unique_ptr<exchange::InitiatorStream> NewInitiatorStream(
    EventLoop& loop, const std::shared_ptr<grpc::Channel>& channel) {
  return std::make_unique<GrpcInitiatorStream>(loop, channel);
}

Error RemoteError(const grpc::Status& status) {
  if (status.ok()) return Error(Reason::kUnavailable, "it closed the stream");
  Error error = FromGrpcStatus(status);
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::CANCELLED || code == grpc::DEADLINE_EXCEEDED || code == grpc::UNKNOWN) {
    return Error(Reason::kUnavailable, error.message());
  }
  // gRPC refuses the Offer before the daemon sees which scheme it names.
  if (code == grpc::RESOURCE_EXHAUSTED &&
      error.message().find("larger than max") != std::string::npos) {
    return Error(error.reason(), error.message(),
                 "; a scheme with messages this large must be named in its `pqkxd --allow`");
  }
  return error;
}

}  // namespace pqkx::rpc
