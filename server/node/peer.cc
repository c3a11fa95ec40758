#include "server/node/peer.h"

#include <algorithm>
#include <utility>

#include "server/node/link_budget.h"

namespace pqkx::server {
namespace {

using Level = Monitor::Level;

constexpr size_t kConcurrentKeyRequests = 16;

// With keepalive off, a burst of keys still shares one connection.
constexpr std::chrono::seconds kLingerAfterAKey{10};

// By how much a wait may be shortened, at random. A hub spreads its own calls further, the more
// peers it calls.
constexpr double kBackoffJitter = 0.25;
constexpr double kIntervalJitter = 0.01;
constexpr double kWidestSpread = 0.5;
constexpr double kSpreadForEachPeer = 0.0005;

constexpr std::string_view kPeerIsCloned =
    "two hosts share its identity, and each one's rotation displaces the other's key; on the copy, "
    "remove identity.pem, run `pqkx init`, and add it as a peer of its own";
constexpr std::string_view kThisHostIsCloned =
    "it says that another host has this host's identity, and has displaced our key; on the copy, "
    "remove identity.pem, run `pqkx init`, and pair it again";

// Eight random bytes, as a protobuf's field 1, so that the payload has room for others.
Bytes NewMark(Random& random) {
  Bytes mark(9, 0x09);
  return random.Fill(std::span(mark).subspan(1)) ? mark : Bytes();
}

}  // namespace

Peer::Peer(Shared& shared, const Fingerprint& fingerprint)
    : shared_(shared),
      environment_(shared.environment),
      timer_(environment_.executor),
      rotation_(shared.identity.fingerprint(), fingerprint, Now()) {}

void Peer::Configure(const config::Peer& config) {
  const bool relinked =
      config.endpoints != config_.endpoints || KeepaliveOf(config) != KeepaliveOf(config_);
  if (config.endpoints != config_.endpoints || config.keepalive != config_.keepalive) {
    key_initiator_.reset();
  }
  if (relinked || !config.rotate) rotation_initiator_.reset();
  if (relinked || config.scheme != config_.scheme) {
    rotation_.SetInterval(std::nullopt, Now());  // So that the next one is due at once.
    last_error_.clear();
  }
  shared_.peers_called += size_t{config.rotate.has_value()} - size_t{config_.rotate.has_value()};
  config_ = config;
  kem_ = FindKem(config.scheme).value();  // The file was checked against the catalog.
  rotation_.SetInterval(config.rotate, Now());
  Advance();
}

void Peer::Close(const Error& why) {
  closed_ = true;
  if (config_.rotate) --shared_.peers_called;
  timer_.Cancel();
  environment_.store.Drop(config_.fingerprint);
  turn_.reset();
  rotation_call_.reset();
  key_initiator_.reset();
  rotation_initiator_.reset();
  rotation_ = Rotation(shared_.identity.fingerprint(), config_.fingerprint, Now());

  // The peer then asks again, and learns that it is no longer known.
  if (const auto stream = rotation_stream_.lock()) {
    stream->End(Error(Reason::kUnavailable, "this host has dropped the rotating key"));
  }
  for (const auto& weak : watchers_) {
    if (const auto watcher = weak.lock()) {
      watcher->Changed();
      watcher->End(why);
    }
  }
}

async::Handle Peer::CreateKey(const KeyRequest& request, exchange::Limit limit,
                              async::Callback<client::HandshakeReport> done) {
  if (!key_initiator_) {
    exchange::Initiator::Options options{
        .max_streams = kConcurrentKeyRequests,
        .highest_silence_floor = std::chrono::seconds(shared_.limits.step_seconds)};
    if (config_.keepalive == config::kKeepaliveOff) options.linger = kLingerAfterAKey;
    key_initiator_ = NewInitiator(std::move(options));
  }
  return Handshake(*key_initiator_, request, limit, [this, done = std::move(done)](auto report) {
    const bool failed = !report.secret && report.secret.error().reason() != Reason::kCancelled;
    last_error_ = failed ? report.secret.error().message() : "";
    done(std::move(report));
  });
}

void Peer::ClaimKey(Claim claim, async::Callback<Result<Key>> done) {
  environment_.store.Take(config_.fingerprint, std::move(claim),
                          [self = shared_from_this(), done = std::move(done)](Result<Key> key) {
                            if (!self->closed_) return done(std::move(key));
                            done(Error(Reason::kNotFound, "the peer has been removed"));
                          });
}

void Peer::Watch(const std::shared_ptr<Watcher>& watcher) {
  std::erase_if(watchers_, [](const auto& weak) { return weak.expired(); });
  watchers_.push_back(watcher);
  watcher->Changed();
}

void Peer::StoreKey(const KeyRequest& request, const SessionSecret& secret,
                    async::Callback<Status> done) {
  last_seen_ = Now();
  auto derived = secret.DeriveKey(request.label, request.length);
  if (!derived) return done(derived.error());
  const KeyStore::Quota quota{static_cast<size_t>(shared_.limits.keys_per_peer),
                              static_cast<size_t>(shared_.limits.keys)};
  environment_.store.Put(
      config_.fingerprint, request.label,
      {secret.id(), *std::move(derived), Now() + request.lifetime()}, quota,
      [self = shared_from_this(), done = std::move(done)](const Status& stored) {
        if (self->closed_)
          return done(Error(Reason::kUnavailable, "this host has dropped the key"));
        constexpr std::string_view kRefused = "this host refused its key: ";
        if (!stored) self->last_error_ = std::string(kRefused) + stored.error().message();
        if (stored && self->last_error_.starts_with(kRefused)) self->last_error_.clear();
        done(stored);
      });
}

Status Peer::AcceptRotation(Arrival arrival) {
  const async::Time now = Now();
  last_seen_ = now;
  PQKX_TRY(rotation_.Accept(std::move(arrival.secret), arrival.lifetime, arrival.answered, now));

  const bool was_cloned = clones_.peer_is_cloned(now);
  clones_.Accepted(arrival.connection_id, arrival.mark, arrival.lifetime, now);
  if (!was_cloned && clones_.peer_is_cloned(now)) Log(Level::kWarning, kPeerIsCloned);
  const auto displaced = std::exchange(rotation_stream_, arrival.stream).lock();
  if (displaced && displaced != arrival.stream && clones_.MayTellDisplaced(arrival.lifetime, now)) {
    displaced->End(Error(Reason::kAborted, "another stream has rotated your key"));
  }
  KeyChanged();
  Advance();
  return {};
}

void Peer::StreamEnded(const Stream& stream) {
  if (rotation_stream_.lock().get() != &stream) return;
  rotation_stream_.reset();
  rotation_.StreamEnded(Now());
  Advance();
}

void Peer::RetryNow() {
  if (rotation_.last_error().empty() && !clones_.this_host_is_cloned(Now())) return;
  rotation_.StreamEnded(Now());
  Advance();
}

const Rotation::InForce* Peer::rotating_key() const {
  const auto& key = rotation_.in_force();
  return key && Now() < key->expires ? &*key : nullptr;
}

client::PeerStatus Peer::GetStatus() const {
  // A tunnel needs a rotating key, so its peer is awaited even before the first one.
  const bool awaited = config_.expect_rotation || config_.wireguard;
  const async::Time now = Now();
  client::PeerStatus status{
      .name = config_.name,
      .fingerprint = config_.fingerprint.ToHex(),
      .endpoint = config_.EndpointText(),
      .scheme = config_.scheme,
      .stored_keys = static_cast<uint32_t>(environment_.store.Unclaimed(config_.fingerprint)),
      .role = rotation_.role() == Role::kNone && awaited ? Role::kResponder : rotation_.role(),
      .rotate = config_.rotate,
      .last_error = rotation_.last_error().empty() ? last_error_ : rotation_.last_error(),
      .keepalive = config_.keepalive,
      .expect_rotation = config_.expect_rotation,
      .wireguard = config_.wireguard ? config_.wireguard->ToString() : "",
      .fault = Fault(),
      .failures = failures_};
  if (const Rotation::InForce* key = rotating_key()) {
    status.key = {key->secret.id().ToHex(), now - key->since, key->expires - now};
  }
  if (last_seen_) status.last_seen = now - *last_seen_;
  return status;
}

std::string Peer::Fault() const {
  if (clones_.peer_is_cloned(Now())) return std::string(kPeerIsCloned);
  return std::string(clones_.this_host_is_cloned(Now()) ? kThisHostIsCloned : "");
}

std::unique_ptr<exchange::Initiator> Peer::NewInitiator(exchange::Initiator::Options options) {
  options.offload = [&workers = environment_.workers](async::Job work, async::Job done) {
    workers.Run("local", nullptr, /*slow=*/true, std::move(work), std::move(done));
  };
  options.public_keys = &environment_.public_keys;
  return std::make_unique<exchange::Initiator>(environment_.executor, environment_.dialer,
                                               config_.endpoints, std::move(options));
}

async::Handle Peer::Handshake(exchange::Initiator& initiator, const KeyRequest& request,
                              exchange::Limit limit,
                              async::Callback<client::HandshakeReport> done) {
  client::HandshakeOptions options{.kem = kem_,
                                   .bob = config_.fingerprint,
                                   .identity = shared_.identity,
                                   .key_request = request};
  auto count = [self = shared_from_this(), kem = kem_,
                done = std::move(done)](client::HandshakeReport report) {
    const auto latency = report.secret ? std::optional(report.times.to_done()) : std::nullopt;
    self->environment_.monitor.CountHandshake(Monitor::Side::kInitiator, *kem, report.attempts,
                                              latency);
    if (report.secret) self->last_seen_ = self->Now();
    if (!report.secret && report.secret.error().reason() != Reason::kCancelled) ++self->failures_;
    if (self->closed_) report.secret = Error(Reason::kCancelled, "the peer is no longer served");
    done(std::move(report));
  };
  return initiator.Handshake(std::move(options), limit, std::move(count));
}

void Peer::Rotate() {
  const auto self = shared_from_this();
  shared_.refresh(std::string(config_.name));
  if (closed_) return;
  const std::optional<KeyRequest> request = rotation_.Start(Now());
  if (!request) {
    turn_.reset();
    return Advance();
  }
  if (!rotation_initiator_) {
    exchange::Initiator::Options options{
        .max_streams = 1,
        .keepalive = KeepaliveOf(config_),
        .on_stream_end = [this](const Error& error) { OnOwnStreamEnd(error); }};
    if (config_.keepalive == config::kKeepaliveOff) {
      options.linger = {};
      options.offer_payload = NewMark(environment_.jitter);
    }
    rotation_initiator_ = NewInitiator(std::move(options));
  }
  rotation_call_ = Handshake(*rotation_initiator_, *request, {},
                             [this](auto report) { OnRotationEnd(std::move(report)); });
}

void Peer::OnRotationEnd(client::HandshakeReport report) {
  turn_.reset();
  rotation_call_.reset();
  const std::string earlier_error = rotation_.last_error();
  failing_since_ = report.secret ? std::nullopt : std::optional(failing_since_.value_or(Now()));
  const Rotation::Timing timing = NextTiming(report);
  in_step_ = !report.secret;
  if (rotation_.Finish(std::move(report.secret), report.confirm_sent, Now(), timing)) {
    KeyChanged();
  }
  const std::string& error = rotation_.last_error();
  if (error != earlier_error && error.empty()) Log(Level::kInfo, "rotation works again");
  if (error != earlier_error && !error.empty()) {
    Log(Level::kWarning, "cannot rotate, and will keep trying: ", error);
  }
  if (report.segment_bytes != 0 && report.times.connect.count() > 0 && error.empty()) {
    Log(Level::kInfo, "sending TCP segments of ", report.segment_bytes,
        " bytes, since larger ones went unanswered; check the path's MTU");
  }
  Advance();
}

Rotation::Timing Peer::NextTiming(const client::HandshakeReport& report) const {
  std::array<uint8_t, 2> drawn{};
  (void)environment_.jitter.Fill(drawn);  // Without it there is only less jitter.
  const double chance = (drawn[0] * 256 + drawn[1]) / 65536.0;
  if (!report.secret) {
    Rotation::Timing timing = BackoffAfter(config_.rotate.value_or(std::chrono::seconds()), report,
                                           Now() - *failing_since_);
    timing.sooner = chance * kBackoffJitter;
    return timing;
  }
  const double spread = std::clamp(kSpreadForEachPeer * static_cast<double>(shared_.peers_called),
                                   kIntervalJitter, kWidestSpread);
  return {.sooner = chance * (in_step_ ? spread : kIntervalJitter)};
}

void Peer::OnOwnStreamEnd(const Error& error) {
  Log(Level::kDebug, "the rotation stream ended: ", error.message());
  async::Time retry = Now();
  if (error.reason() == Reason::kAborted) {
    if (!clones_.this_host_is_cloned(Now())) Log(Level::kWarning, kThisHostIsCloned);
    retry += clones_.Displaced(*config_.rotate + Rotation::kGrace, Now());
  } else {
    clones_.StreamLost();
    // Whatever broke one connection has probably broken both.
    if (key_initiator_) key_initiator_->DropChannel();
  }
  in_step_ = true;
  rotation_.StreamEnded(retry);
  Advance();
}

void Peer::KeyChanged() {
  if (const auto* key = rotating_key()) {
    Log(Level::kDebug, "rotated to key ", key->secret.id().ToHex());
    last_error_.clear();
  }
  for (const auto& weak : watchers_) {
    if (const auto watcher = weak.lock()) watcher->Changed();
  }
}

void Peer::Advance() {
  if (closed_) return;
  const async::Time now = Now();
  if (rotation_.Expire(now)) {
    Log(Level::kWarning, "the rotating key has expired");
    KeyChanged();
  }
  if (!turn_ && rotation_.state(now) == Rotation::State::kDue) {
    turn_ = shared_.pacer.Enqueue([this] { Rotate(); });
  }
  const auto& key = rotation_.in_force();
  const async::Time expiry = key ? key->expires : async::kNever;
  timer_.Set(turn_ ? expiry : rotation_.NextWake(), [this] { Advance(); });
}

}  // namespace pqkx::server
