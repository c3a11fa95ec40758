// The calls that need a stream: opening one, and running Alice on one.
#include "common/rpc/link.h"
#include "common/rpc/wire.h"

namespace pqkx::rpc {
namespace {

// Holds a stream until it succeeds, fails or times out. Only Fail may be called inside Begin.
class StreamCall : public Call,
                   public HandshakeStream::Listener,
                   public std::enable_shared_from_this<StreamCall> {
 public:
  void Cancel() override { Fail(link_->Cancelled()); }

 protected:
  StreamCall(std::shared_ptr<Link> link, client::Duration timeout)
      : link_(std::move(link)), timer_(link_->loop()) {
    timer_.Set(TimeIn(timeout), [this, timeout] {
      // Silence is the only sign of a connection that died on the way.
      if (stream_) link_->Distrust(stream_->channel());
      Fail(link_->TimedOut(timeout, phase_));
    });
  }

  // True if it found a stream that is open already. Otherwise OnOpen or OnEnd follows.
  bool TakeStream() {
    phase_ = kConnecting;
    stream_ = link_->TakeIdleStream();
    may_be_stale_ = link_->has_channel();
    const bool open = stream_ != nullptr;
    if (!open) stream_ = std::make_shared<HandshakeStream>(link_->loop(), link_->channel());
    stream_->set_listener(weak_from_this());
    if (!open) stream_->Open();
    return open;
  }

  void OnEnd(HandshakeStream& stream, const grpc::Status& status) override {
    stream_.reset();
    if (IsConnectionLoss(status)) {
      link_->Distrust(stream.channel());
      // The daemon has restarted since the last call, or has retired an idle stream.
      if (may_be_stale_ && !std::exchange(began_again_, true)) return Begin();
    }
    Fail(link_->Explain(status, phase_));
  }

  // The caller then reports the success.
  void Succeed() {
    link_->KeepIdleStream(std::exchange(stream_, nullptr));
    End();
  }

  void Fail(Error error) {
    if (ended_) return;
    OnFailing();
    if (const auto stream = std::exchange(stream_, nullptr)) {
      stream->set_listener({});
      stream->Cancel();
    }
    link_->loop().Post(
        [self = shared_from_this(), error = std::move(error)] { self->ReportFailure(error); });
    End();
  }

  virtual void OnFailing() {}
  virtual void ReportFailure(const Error& error) = 0;

  std::shared_ptr<Link> link_;
  std::shared_ptr<HandshakeStream> stream_;
  std::string_view phase_ = "waiting behind other handshakes";
  bool may_be_stale_ = false;  // The connection is older than this call, and has not yet replied.
  bool ended_ = false;

 private:
  void End() {
    ended_ = true;
    timer_.Cancel();
    link_->Remove(shared_from_this());
  }

  Timer timer_;
  bool began_again_ = false;
};

class ConnectCall final : public StreamCall {
 public:
  ConnectCall(std::shared_ptr<Link> link, client::Duration timeout,
              Initiator::Callback<Status> done)
      : StreamCall(std::move(link), timeout), done_(std::move(done)) {}

  void Begin() override {
    if (!TakeStream()) return;
    link_->loop().Post([this, self = shared_from_this(), stream = stream_] {
      if (stream_ == stream) OnOpen(*stream);
    });
  }

 private:
  void OnOpen(HandshakeStream&) override {
    Succeed();
    done_({});
  }
  void OnResponse(HandshakeStream& stream, const v1::HandshakeResponse&) override {
    stream.Cancel();  // Nothing was asked.
  }
  void ReportFailure(const Error& error) override { done_(error); }

  Initiator::Callback<Status> done_;
};

class HandshakeCall final : public StreamCall {
 public:
  HandshakeCall(std::shared_ptr<Link> link, client::HandshakeOptions options,
                Initiator::Callback<client::HandshakeReport> done)
      : StreamCall(std::move(link), options.timeout),
        options_(std::move(options)),
        done_(std::move(done)) {
    const bool knows_bob = !std::holds_alternative<std::monostate>(options_.bob);
    if (knows_bob) report_.pattern = options_.identity ? Pattern::kIK : Pattern::kNK;
  }

  void Begin() override {
    if (options_.kem == nullptr) {
      return Fail(Error(Reason::kInvalidArgument, "a handshake needs a scheme"));
    }
    if (options_.key_request) {
      if (Status checked = options_.key_request->Check(); !checked) return Fail(checked.error());
    }
    // An Offer that was lost with a stale connection counts as time spent connecting.
    Enter(kConnecting, &Times::connect);
    report_.times = {.connect = report_.times.connect + report_.times.to_done()};
    report_.attempts = 0;
    report_.bytes_sent = report_.bytes_received = 0;
    alice_.reset();

    const auto* fingerprint = std::get_if<Fingerprint>(&options_.bob);
    const auto& known = link_->known_bob();
    if (fingerprint != nullptr && !(known && known->fingerprint() == *fingerprint)) {
      return FetchBobsKey(*fingerprint);
    }
    if (fingerprint != nullptr) bob_ = known;
    if (const auto* given = std::get_if<PublicIdentity>(&options_.bob)) bob_ = *given;
    if (TakeStream()) {
      if (!fetched_key_) timed_ = nullptr;  // There was nothing to connect.
      OnOpen(*stream_);
    }
  }

 private:
  using Times = client::HandshakeTimes;
  enum class Awaited { kNothing, kAnswer, kDone };

  // Ends the phase that is being timed, and starts the next.
  void Enter(std::string_view phase, client::Duration Times::* timed) {
    const Clock::time_point now = Clock::now();
    if (timed_ != nullptr) report_.times.*timed_ += now - since_;
    phase_ = phase;
    timed_ = timed;
    since_ = now;
    awaited_ = Awaited::kNothing;
  }

  void FetchBobsKey(const Fingerprint& fingerprint) {
    fetched_key_ = true;
    phase_ = "connecting and fetching the daemon's public key";
    auto fetched = [this, self = shared_from_this(),
                    fingerprint](const Result<client::ServerInfo>& info) {
      if (ended_) return;
      if (!info) return Fail(info.error());
      auto bob = PublicIdentity::Parse(info->identity_public_key, fingerprint);
      if (!bob) {
        return Fail(Error(bob.error().reason(), link_->address(), ": ", bob.error().message()));
      }
      link_->known_bob() = *std::move(bob);
      Begin();
    };
    link_->Add(NewInfoCall(link_, options_.timeout, std::move(fetched)), /*needs_stream=*/false);
  }

  // Runs one of Alice's steps, off the loop if the scheme is slow, and passes its value to `then`.
  template <typename Step, typename Then>
  void Compute(const Step& step, const Then& then) {
    const auto finish = [this, then](const auto& result) {
      result ? then(*result) : Fail(result.error());
    };
    if (!options_.kem->info().slow || !link_->options().run_slow) return finish(step(*alice_));

    const auto result = std::make_shared<std::optional<decltype(step(*alice_))>>();
    link_->loop().Offload(
        link_->options().run_slow, [step, result, alice = alice_] { *result = step(*alice); },
        [this, self = shared_from_this(), finish, result, stream = stream_] {
          if (stream_ == stream) finish(**result);  // Otherwise it has failed or begun again.
        });
  }

  void OnOpen(HandshakeStream&) override {
    alice_ = std::make_shared<Alice>(
        Alice::Options{options_.kem, bob_, options_.identity, options_.max_attempts});
    SendOffer();
  }

  void SendOffer() {
    Enter("generating a key", &Times::keygen);
    Compute([](Alice& alice) { return alice.MakeOffer(SystemRandom()); },
            [this](const Bytes& noise) {
              v1::HandshakeRequest request;
              request.mutable_offer()->set_scheme(options_.kem->name());
              request.mutable_offer()->set_pattern(ToProto(report_.pattern));
              request.mutable_offer()->set_noise(noise.data(), noise.size());
              ++report_.attempts;
              Enter("waiting for the Answer", &Times::wait);
              Send(std::move(request), Awaited::kAnswer);
            });
  }

  void OnAnswer(const std::string& noise) {
    Enter("reading the Answer", &Times::decaps);
    Compute([noise](Alice& alice) { return alice.ReceiveAnswer(AsBytes(noise)); },
            [this](bool reconciled) { reconciled ? SendConfirm() : SendOffer(); });
  }

  void SendConfirm() {
    Enter("waiting for Done, so the peer may or may not hold the key", &Times::confirm);
    const auto noise = alice_->MakeConfirm(
        options_.key_request ? EncodeKeyRequest(*options_.key_request) : Bytes());
    if (!noise) return Fail(noise.error());
    v1::HandshakeRequest request;
    request.mutable_confirm()->set_noise(noise->data(), noise->size());
    report_.confirm_sent = true;
    Send(std::move(request), Awaited::kDone);
  }

  void OnDone(const std::string& noise) {
    auto secret = alice_->ReceiveDone(AsBytes(noise));
    if (!secret) return Fail(secret.error());
    Enter({}, nullptr);
    report_.secret = std::move(secret);
    Succeed();
    done_(std::move(report_));
  }

  void Send(v1::HandshakeRequest request, Awaited reply) {
    report_.bytes_sent += request.ByteSizeLong();
    awaited_ = reply;
    stream_->Send(std::move(request));
  }

  void OnResponse(HandshakeStream&, const v1::HandshakeResponse& response) override {
    may_be_stale_ = false;
    report_.bytes_received += response.ByteSizeLong();
    if (awaited_ == Awaited::kAnswer && response.has_answer()) {
      return OnAnswer(response.answer().noise());
    }
    if (awaited_ == Awaited::kDone && response.has_done()) return OnDone(response.done().noise());
    Fail(Error(Reason::kFailedPrecondition, link_->address(),
               " sent a reply that is damaged or out of order while ", phase_));
  }

  void OnEnd(HandshakeStream& stream, const grpc::Status& status) override {
    // Bob may have a new identity. Fetching it again leads to an error with both fingerprints.
    if (status.error_code() == grpc::UNAUTHENTICATED && awaited_ == Awaited::kAnswer &&
        std::holds_alternative<Fingerprint>(options_.bob) && !fetched_key_) {
      link_->known_bob().reset();
      stream_.reset();
      return Begin();
    }
    StreamCall::OnEnd(stream, status);
  }

  void OnFailing() override { Enter(phase_, nullptr); }

  void ReportFailure(const Error& error) override {
    report_.secret = error;
    done_(std::move(report_));
  }

  client::HandshakeOptions options_;
  Initiator::Callback<client::HandshakeReport> done_;
  std::optional<PublicIdentity> bob_;
  std::shared_ptr<Alice> alice_;  // Shared with a slow step that may outlive the call.
  Awaited awaited_ = Awaited::kNothing;
  bool fetched_key_ = false;

  client::HandshakeReport report_{.secret = Error(Reason::kInternal)};
  client::Duration Times::* timed_ = nullptr;
  Clock::time_point since_;
};

}  // namespace

std::shared_ptr<Call> NewConnectCall(std::shared_ptr<Link> link, client::Duration timeout,
                                     Initiator::Callback<Status> done) {
  return std::make_shared<ConnectCall>(std::move(link), timeout, std::move(done));
}

std::shared_ptr<Call> NewHandshakeCall(std::shared_ptr<Link> link, client::HandshakeOptions options,
                                       Initiator::Callback<client::HandshakeReport> done) {
  return std::make_shared<HandshakeCall>(std::move(link), std::move(options), std::move(done));
}

}  // namespace pqkx::rpc
