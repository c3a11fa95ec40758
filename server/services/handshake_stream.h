#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "pqkx/handshake.h"
#include "pqkx/v1/exchange.pb.h"
#include "server/host.h"
#include "server/services/call.h"
#include "server/system/log_throttle.h"

namespace pqkx::server {

// Carries one caller's messages to Bob and back. It reads, works and writes strictly in turn, so a
// caller cannot make it hold more than one message.
class HandshakeStream final : public Stream, public std::enable_shared_from_this<HandshakeStream> {
 public:
  // In bytes, because gRPC reports a message that does not parse as the end of the stream.
  using Call = DuplexCall<grpc::ByteBuffer, grpc::ByteBuffer>;

  HandshakeStream(Host& host, std::shared_ptr<Call> call, LogThrottle& refusal_log);

  void Start();
  void End(const Error& error) override;

 private:
  struct InProgress {
    const Kem* kem;
    Time started;
    int offers = 0;
    Time answered;
  };

  void AwaitOffer();
  void Read();
  void OnRequest();
  void OnOffer();
  void OnAnswer();
  void OnConfirm(const v1::Confirm& message);
  Status Honour(Confirmed& confirmed);
  void Write(const v1::HandshakeResponse& response);
  void Close(const grpc::Status& status);
  void Finish();

  Host& host_;
  std::shared_ptr<Call> call_;
  LogThrottle& refusal_log_;
  const Source source_;
  std::unique_ptr<StreamTable::Seat> seat_;
  rpc::Timer timer_;
  grpc::ByteBuffer received_;

  // While the scheduler has an Offer, a worker may be using these four.
  std::shared_ptr<const AllowList> allowed_;
  std::optional<Bob> bob_;
  std::unique_ptr<v1::Offer> offer_;
  std::optional<Result<Bytes>> answer_;

  std::optional<InProgress> handshake_;
  std::weak_ptr<Peer> rotating_peer_;
  Clock::duration idle_limit_;

  bool writing_ = false;
  std::atomic<bool> closed_ = false;  // A worker reads it, to skip work that nobody waits for.
  grpc::Status status_;
};

}  // namespace pqkx::server
