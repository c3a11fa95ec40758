// Drives Alice through one handshake. Converse has the whole of it.
#include "common/exchange/call.h"

namespace pqkx::exchange {
namespace {

class HandshakeCall final : public Call {
 public:
  HandshakeCall(std::shared_ptr<PeerConnection> connection, client::HandshakeOptions options,
                Limit limit, async::Callback<client::HandshakeReport> done)
      : Call(std::move(connection), limit, options.kem ? 2 * MaxNoiseMessageSize(*options.kem) : 0),
        options_(std::move(options)),
        done_(std::move(done)),
        since_(Now()) {
    const bool knows_bob = !std::holds_alternative<std::monostate>(options_.bob);
    if (knows_bob) report_.pattern = options_.identity ? Pattern::kIK : Pattern::kNK;
  }

 private:
  using Times = client::HandshakeTimes;

  Status Validate() const override {
    if (!options_.kem) return Error(Reason::kInvalidArgument, "a handshake needs a scheme");
    return options_.key_request ? options_.key_request->Check() : Status();
  }

  Task<Status> Converse() override {
    // An Offer that was lost with its connection counts as time spent connecting.
    report_.times = {.connect = report_.times.connect + report_.times.to_done()};
    report_.attempts = 0;

    const auto* fingerprint = std::get_if<Fingerprint>(&options_.bob);
    if (const auto* given = std::get_if<PublicIdentity>(&options_.bob)) bob_ = *given;
    if (fingerprint) bob_ = connection().FindBob(*fingerprint, options_.next_bob);
    const bool remembered = fingerprint && bob_;
    if (fingerprint && !remembered) PQKX_CO_TRY(co_await FetchBobsKey(*fingerprint));
    if (!dialed_itself() && (remembered || !fingerprint)) timed_ = nullptr;

    Status reconciled = co_await Reconcile();
    // Bob may have a new identity. Unless it is the one that we were told to expect, fetching it
    // leads to an error with both fingerprints.
    const bool forged = !reconciled && reconciled.error().reason() == Reason::kUnauthenticated;
    if (forged && (remembered || (fingerprint && options_.next_bob))) {
      const Fingerprint tried = bob_->fingerprint();
      stream_ = {};
      PQKX_CO_TRY(co_await FetchBobsKey(*fingerprint));
      response_.reset();
      if (bob_->fingerprint() != tried) {
        report_.attempts = 0;
        reconciled = co_await Reconcile();
      }
    }
    if (!reconciled) co_return reconciled;
    PQKX_CO_TRY(co_await Confirm());

    connection().patience().Succeeded();
    connection().KeepStream(std::move(stream_));
    if (connection().options().offers_ahead) connection().next_offer().Expect(AliceOptions());
    co_return Status();
  }

  Task<Status> FetchBobsKey(const Fingerprint& fingerprint) {
    Enter("connecting and fetching the daemon's public key", &Times::connect);
    info_call_ = channel()->GetInfo(Into(info_));
    PQKX_CO_TRY(co_await AwaitReply(info_, /*bulky=*/true));
    const Bytes& key = (*info_)->identity_public_key;
    const bool is_next = Fingerprint::Of(key) == options_.next_bob;
    auto bob = PublicIdentity::Parse(key, is_next ? *options_.next_bob : fingerprint);
    if (!bob) co_return Error(bob.error().reason(), endpoint(), ": ", bob.error().message());
    connection().KeepBob(*bob);
    bob_ = *std::move(bob);
    co_return Status();
  }

  Alice::Options AliceOptions() {
    return {options_.kem, bob_, options_.identity, options_.max_attempts,
            connection().options().offer_payload};
  }

  // Offer and Answer, until both hold the same secret or Alice runs out of attempts.
  Task<Status> Reconcile() {
    auto ahead = connection().next_offer().Take(AliceOptions());
    work_ = std::make_shared<Work>(ahead ? std::move(ahead->alice) : Alice(AliceOptions()));
    report_.bytes_sent = report_.bytes_received = 0;
    while (!work_->reconciled) {
      Enter("generating a key", &Times::keygen);
      if (ahead) {
        work_->noise = std::exchange(ahead, std::nullopt)->noise;
      } else {
        PQKX_CO_TRY(co_await Compute(&Work::MakeOffer));
      }
      ++report_.attempts;

      Enter("waiting for the Answer", &Times::wait);
      PQKX_CO_TRY(co_await RoundTrip(Request::Step::kOffer, Response::Step::kAnswer));

      Enter("reading the Answer", &Times::decaps);
      PQKX_CO_TRY(co_await Compute(&Work::ReadAnswer));
    }
    co_return Status();
  }

  Task<Status> Confirm() {
    Enter("waiting for Done, so the peer may or may not hold the key", &Times::confirm);
    if (options_.before_confirm && bob_) {
      PQKX_CO_TRY(options_.before_confirm(bob_->fingerprint(), work_->alice));
    }
    if (connection().options().hold_confirm) PQKX_CO_TRY(co_await HoldConfirm());
    PQKX_CO_TRY(work_->MakeConfirm(
        options_.key_request ? connection().dialer().Encode(*options_.key_request) : Bytes()));
    report_.confirm_sent = true;
    const std::optional<KeyRequest>& request = options_.key_request;
    if (request && request->rotation) longest_silence_ = request->lifetime();
    PQKX_CO_TRY(co_await RoundTrip(Request::Step::kConfirm, Response::Step::kDone));
    report_.secret = work_->alice.ReceiveDone(work_->noise);
    co_return report_.secret ? Status() : report_.secret.error();
  }

  Task<Status> HoldConfirm() {
    const auto released = std::make_shared<std::optional<Status>>();
    connection().options().hold_confirm([call = weak_from_this(), released](const Status& status) {
      *released = status;
      if (const auto alive = call.lock()) alive->Wake();
    });
    const std::function<bool()> done = [&] { return released->has_value(); };
    PQKX_CO_TRY(co_await AwaitOwnWork(done));
    co_return **released;
  }

  // Bob may hold the key by then, and a second handshake would make another.
  bool may_repeat() const override { return !report_.confirm_sent; }

  // Alice and her latest message. It is shared with a step on a worker, which may outlive the call.
  struct Work {
    explicit Work(Alice made) : alice(std::move(made)) {}

    Status MakeOffer() {
      noise = PQKX_TRY(alice.MakeOffer(SystemRandom()));
      return {};
    }
    Status ReadAnswer() {
      reconciled = PQKX_TRY(alice.ReceiveAnswer(noise));
      return {};
    }
    Status MakeConfirm(Bytes payload) {
      auto confirm = alice.MakeConfirm(payload);
      if (!payload.empty()) Wipe(payload.data(), payload.size());  // An enrolment holds a secret.
      noise = PQKX_TRY(std::move(confirm));
      return {};
    }

    Alice alice;
    Bytes noise;
    bool reconciled = false;
    Status outcome;     // Of a step on another thread,
    bool busy = false;  // once this is false again.
  };

  // Runs one of Alice's steps, perhaps on another thread.
  Task<Status> Compute(Status (Work::*step)()) {
    const auto& offload = connection().options().offload;
    if (!offload) co_return (*work_.*step)();

    Offload(offload, step);
    const std::function<bool()> done = [this] { return !work_->busy; };
    PQKX_CO_TRY(co_await AwaitOwnWork(done));
    co_return work_->outcome;
  }

  void Offload(const auto& offload, Status (Work::*step)()) {
    work_->busy = true;
    // Calls that follow one another are one caller.
    const void* caller = connection().has_one_call() ? static_cast<void*>(&connection()) : this;
    offload(
        caller, options_.kem->info().slow,
        [wanted = std::weak_ptr(work_), step] {
          if (const auto work = wanted.lock()) work->outcome = (*work.*step)();
        },
        [call = weak_from_this(), wanted = std::weak_ptr(work_)] {
          if (const auto work = wanted.lock()) work->busy = false;
          if (const auto alive = call.lock()) alive->Wake();
        });
  }

  // Sends Alice's message, and puts Bob's reply in its place.
  Task<Status> RoundTrip(Request::Step step, Response::Step expected) {
    Send(step);
    PQKX_CO_TRY(co_await AwaitReply(response_, /*bulky=*/step == Request::Step::kOffer));
    Response response = *std::move(*response_);
    response_.reset();
    report_.bytes_received += response.wire_bytes;
    if (response.step != expected) {
      co_return Error(Reason::kFailedPrecondition, endpoint(),
                      " sent a reply that is damaged or out of order while ", phase_);
    }
    work_->noise = std::move(response.noise);
    co_return Status();
  }

  void Send(Request::Step step) {
    if (!stream_.stream) {
      stream_ = connection().TakeStream(channel());
      stream_.stream->Listen([this, store = Into(response_)](Result<Response> event) {
        if (event && event->step == Response::Step::kQueued) return ExpectSilence();
        store(std::move(event));
      });
    }
    if (response_) return;  // The stream ended while Alice worked.
    report_.bytes_sent += stream_.stream->Send(
        {step, options_.kem->name(), report_.pattern, std::move(work_->noise)});
  }

  // Ends the phase that is being timed, and starts the next.
  void Enter(std::string_view phase, client::Duration Times::* timed) {
    const async::Time now = Now();
    if (timed_ != nullptr) report_.times.*timed_ += now - since_;
    phase_ = phase;
    timed_ = timed;
    since_ = now;
  }

  void HangUp() override {
    Enter(phase_, &Times::connect);
    stream_ = {};
    info_call_.reset();
    work_.reset();
  }

  void Report(const Status& outcome) override {
    if (!outcome) report_.secret = outcome.error();
    report_.segment_bytes = connection().segment_bytes();
    done_(std::move(report_));
  }

  const client::HandshakeOptions options_;
  async::Callback<client::HandshakeReport> done_;
  std::optional<PublicIdentity> bob_;
  std::shared_ptr<Work> work_;

  async::Handle info_call_;
  std::optional<Result<client::ServerInfo>> info_;
  OpenStream stream_;
  std::optional<Result<Response>> response_;

  client::HandshakeReport report_{.secret = Error(Reason::kInternal)};
  client::Duration Times::* timed_ = &Times::connect;
  async::Time since_;
};

}  // namespace

std::shared_ptr<Call> NewHandshakeCall(std::shared_ptr<PeerConnection> connection,
                                       client::HandshakeOptions options, Limit limit,
                                       async::Callback<client::HandshakeReport> done) {
  return std::make_shared<HandshakeCall>(std::move(connection), std::move(options), limit,
                                         std::move(done));
}

}  // namespace pqkx::exchange
