#include "server/services/handshake_stream.h"

#include <spdlog/spdlog.h>

#include "common/rpc/parse.h"
#include "common/rpc/wire.h"

namespace pqkx::server {

using std::chrono::seconds;

HandshakeStream::HandshakeStream(Host& host, std::shared_ptr<Call> call, LogThrottle& refusal_log)
    : host_(host),
      call_(std::move(call)),
      refusal_log_(refusal_log),
      source_(SourceOfCaller(call_->context.peer())),
      timer_(host.loop()),
      idle_limit_(seconds(host.limits().idle_seconds)) {}

void HandshakeStream::Start() {
  seat_ = host_.streams().Admit(source_, *this);
  if (!seat_) return;
  AwaitOffer();
  Read();
}

void HandshakeStream::AwaitOffer() {
  timer_.Set(Clock::now() + idle_limit_, [this] {
    Close(rpc::ToGrpcStatus(Error(Reason::kUnavailable,
                                  "this host closed the stream, which was idle for longer than its "
                                  "limits.idle_seconds; open another")));
  });
}

void HandshakeStream::Read() {
  call_->stream.Read(&received_, host_.loop().Then([self = shared_from_this()](bool ok) {
    ok ? self->OnRequest() : self->Close(grpc::Status::OK);
  }));
}

void HandshakeStream::OnRequest() {
  if (closed_) return;
  v1::HandshakeRequest request;
  if (const Status parsed = rpc::Parse(received_, request); !parsed) return End(parsed.error());
  if (request.has_offer()) {
    offer_.reset(request.release_offer());
    return OnOffer();
  }
  if (request.has_confirm()) return OnConfirm(request.confirm());
  End(Error(Reason::kInvalidArgument, "the request's step is empty; expected offer or confirm"));
}

void HandshakeStream::OnOffer() {
  const auto offer = rpc::FromProto(*offer_);
  if (!offer) return End(offer.error());
  if (!handshake_ &&
      allowed_ != host_.allowed()) {  // The first Offer, or the first since a reload.
    bob_.emplace(host_.identity(), host_.allowed()->kems(), host_.limits().attempts);
    allowed_ = host_.allowed();
  }
  const auto kem = bob_->FindScheme(offer->scheme);
  if (!kem) return End(kem.error());
  if (!handshake_) handshake_ = {.started = Clock::now()};
  handshake_->kem = *kem;
  ++handshake_->offers;

  timer_.Cancel();  // The caller is not to blame for time spent here.
  host_.scheduler().Run(
      source_, this, (*kem)->info().slow,
      [this, offer = *offer] {
        if (!closed_) answer_ = bob_->ReceiveOffer(offer, SystemRandom());
      },
      [self = shared_from_this()] { self->OnAnswer(); });
}

void HandshakeStream::OnAnswer() {
  if (closed_) return;
  const Result<Bytes> answer = *std::exchange(answer_, std::nullopt);
  offer_.reset();
  if (!answer) return End(answer.error());

  handshake_->answered = Clock::now();
  timer_.Set(handshake_->answered + seconds(host_.limits().step_seconds), [this] {
    End(Error(Reason::kDeadlineExceeded, "no Confirm came within ", host_.limits().step_seconds,
              " s of the Answer, which is this host's limits.step_seconds"));
  });
  v1::HandshakeResponse response;
  response.mutable_answer()->set_noise(answer->data(), answer->size());
  Write(response);
}

void HandshakeStream::OnConfirm(const v1::Confirm& message) {
  if (!handshake_) {
    return End(Error(Reason::kFailedPrecondition, "expected an Offer, but got a Confirm"));
  }
  auto confirmed = bob_->ReceiveConfirm(AsBytes(message.noise()));
  if (!confirmed) return End(confirmed.error());
  if (!confirmed->payload.empty()) {
    const Status honoured = Honour(*confirmed);
    if (!honoured) End(honoured.error());
    if (closed_) return;
  }
  v1::HandshakeResponse response;
  response.mutable_done()->set_noise(confirmed->done.data(), confirmed->done.size());
  Write(response);

  host_.metrics().CountHandshake(Metrics::Side::kResponder, *handshake_->kem, handshake_->offers,
                                 Clock::now() - handshake_->started);
  spdlog::trace("{}: {} handshake with {}, attempts: {}", source_, Name(confirmed->pattern),
                handshake_->kem->name(), handshake_->offers);
  handshake_.reset();
  AwaitOffer();
}

// The first point at which anything depends on who the caller is.
Status HandshakeStream::Honour(Confirmed& confirmed) {
  const auto peer = confirmed.alice ? host_.FindPeer(*confirmed.alice) : nullptr;
  if (auto may = confirmed.MayRequestKey(peer ? &peer->kem() : nullptr); !may) return may;

  const auto request = rpc::DecodeKeyRequest(confirmed.payload);
  if (!request) return request.error();
  if (auto valid = request->Check(seconds(host_.limits().key_lifetime_seconds)); !valid) {
    return valid;
  }
  Status accepted =
      peer->Accept(*request, std::move(confirmed.secret), handshake_->answered, shared_from_this());
  if (accepted && request->rotation) {
    // The peer keeps this stream open until its next rotation, to notice if this host restarts.
    rotating_peer_ = peer;
    idle_limit_ = std::max<Clock::duration>(idle_limit_, request->lifetime());
  }
  return accepted;
}

void HandshakeStream::Write(const v1::HandshakeResponse& response) {
  writing_ = true;
  call_->stream.Write(rpc::Serialize(response),
                      host_.loop().Then([self = shared_from_this()](bool ok) {
                        self->writing_ = false;
                        if (self->closed_) return self->Finish();
                        ok ? self->Read() : self->Close(grpc::Status::CANCELLED);
                      }));
}

void HandshakeStream::End(const Error& error) {
  if (closed_) return;
  if (error.reason() != Reason::kUnavailable) {
    host_.metrics().CountRefusal(error.reason());
    const bool notable = error.reason() != Reason::kAborted && refusal_log_.Allow();
    spdlog::log(notable ? spdlog::level::info : spdlog::level::debug, "{}: refused: {}", source_,
                error.message());
  }
  Close(rpc::ToGrpcStatus(error));
}

void HandshakeStream::Close(const grpc::Status& status) {
  if (closed_.exchange(true)) return;
  status_ = status;
  timer_.Cancel();
  if (handshake_) {
    host_.metrics().CountHandshake(Metrics::Side::kResponder, *handshake_->kem, handshake_->offers,
                                   std::nullopt);
  }
  if (const auto peer = rotating_peer_.lock()) peer->StreamEnded(*this);

  // A status cannot overtake a message that the caller is not reading.
  writing_ ? call_->context.TryCancel() : Finish();
}

void HandshakeStream::Finish() {
  call_->stream.Finish(status_, host_.loop().Then([self = shared_from_this()](bool /*ok*/) {}));
}

}  // namespace pqkx::server
