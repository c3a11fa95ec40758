// The client's end of one ExchangeService.Handshake stream.
#pragma once

#include <grpcpp/channel.h>

#include <optional>

#include "common/rpc/event_loop.h"
#include "pqkx/v1/exchange.grpc.pb.h"

namespace pqkx::rpc {

// A read is always pending, so the end of the stream is noticed even while nobody uses it.
// Its pending operations keep it alive until it has ended.
class HandshakeStream : public std::enable_shared_from_this<HandshakeStream> {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnOpen(HandshakeStream& stream) = 0;
    // A response that does not parse arrives with no step.
    virtual void OnResponse(HandshakeStream& stream, const v1::HandshakeResponse& response) = 0;
    virtual void OnEnd(HandshakeStream& stream, const grpc::Status& status) = 0;
  };

  HandshakeStream(EventLoop& loop, std::shared_ptr<grpc::Channel> channel)
      : loop_(loop), channel_(std::move(channel)), read_later_(loop) {}

  // Without a listener, events are dropped.
  void set_listener(std::weak_ptr<Listener> listener) { listener_ = std::move(listener); }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Connects if the channel has not.
  void Open();

  // After OnOpen, and at most one request for each response.
  void Send(v1::HandshakeRequest request);

  void Cancel() { context_.TryCancel(); }

 private:
  void Read();
  void Finish();

  EventLoop& loop_;
  std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::HandshakeRequest, grpc::ByteBuffer>> call_;
  std::weak_ptr<Listener> listener_;
  grpc::ByteBuffer received_;
  grpc::Status status_;
  Timer read_later_;

  // gRPC allows one write at a time, and may report a write's end after the reply to it.
  bool writing_ = false;
  std::optional<v1::HandshakeRequest> next_request_;
};

}  // namespace pqkx::rpc
