#include "server/node/peer.h"

#include <utility>

#include "server/node/link_budget.h"
#include "server/node/push_receiver.h"
#include "server/node/push_sender.h"

namespace pqkx::server {
namespace {

constexpr size_t kConcurrentKeyRequests = 16;

// With keepalive off, a burst of keys still shares one connection.
constexpr std::chrono::seconds kLingerAfterAKey{10};

constexpr std::string_view kRefused = "this host refused its key: ";

}  // namespace

Peer::Peer(Shared& shared, const config::Peer& config, const Peer* suspended)
    : shared_(shared),
      environment_(shared.environment),
      id_(PeerIdOf(config.name)),
      proved_(suspended ? suspended->proved_ : config.fingerprint),
      used_next_(suspended ? suspended->used_next_ : std::nullopt) {}

bool Peer::CanBecome(const config::Peer& config) const {
  // A replica cannot know what the peer has proved to the others.
  const auto& next = environment_.replicas ? config_.next_fingerprint : used_next_;
  return config.Continues(config_) && (!next || config.Accepts(*next));
}

void Peer::Configure(const config::Peer& config) {
  if (config.endpoints != settled().endpoints || config.keepalive != settled().keepalive) {
    key_initiator_.reset();
  }
  before_trial_.reset();
  kem_ = FindKem(config.scheme).value();  // The file was checked against the catalog.
  Apply(config);
}

void Peer::Try(const config::Peer& config) {
  before_trial_ = std::make_unique<config::Peer>(config_);
  rotation_caller.HangUp();
  rotating_key.rotation.SetInterval(std::nullopt, Now());  // So that the next one is due at once.
  Apply(config);
}

const Kem& Peer::kem() const {
  return shared_.push_sender ? shared_.push_sender->SchemeOf(*this) : *kem_;
}

void Peer::Apply(const config::Peer& config) {
  Rotation& rotation = rotating_key.rotation;
  const bool moved = config.endpoints != config_.endpoints;
  const bool relinked = moved || KeepaliveOf(config) != KeepaliveOf(config_);
  if (relinked || !config.rotate) rotation_caller.HangUp();
  const bool identity_dropped = !config.Accepts(proved_);
  if (identity_dropped) proved_ = config.fingerprint;
  if (used_next_ != config.next_fingerprint) used_next_.reset();
  rotation.SetFingerprints(shared_.identity.fingerprint(), proved_, Now());
  if (relinked || identity_dropped || config.scheme != config_.scheme ||
      config.managed != config_.managed || config.ClaimWindow() != config_.ClaimWindow()) {
    rotation.SetInterval(std::nullopt, Now());  // So that the next one is due at once.
    chain.Break();
    last_error_ = rotating_key.other_replicas_error = "";
  }
  if (!config.chain) chain.Break();
  shared_.peers_called += size_t{config.rotate.has_value()} - size_t{config_.rotate.has_value()};
  config_ = config;
  environment_.store.Know(config_);
  environment_.store.Proved(id_, proved_);
  rotation.SetInterval(config.rotate, Now());
  rotating_key.Advance();
}

void Peer::Proved(const Fingerprint& fingerprint) {
  if (fingerprint == config_.next_fingerprint) used_next_ = fingerprint;
  if (std::exchange(proved_, fingerprint) == fingerprint || !open_) return;
  Log(Monitor::Level::kInfo, "it now has the identity ", fingerprint.ToHex());
  environment_.store.Proved(id_, proved_);
  rotating_key.rotation.SetFingerprints(shared_.identity.fingerprint(), proved_, Now());
  rotating_key.Advance();
}

void Peer::StoreHasOpened() {
  if (last_error_.starts_with(kRefused)) last_error_.clear();
  open_trees.Resume();
  rotating_key.Resume();
  rotating_key.RotateNow();  // The peer may have given up its tree, which this host did not list.
}

void Peer::Close(const Error& why) {
  open_ = why;
  if (config_.rotate) --shared_.peers_called;
  environment_.store.Suspend(id_);
  key_initiator_.reset();
  rotation_caller.Close();
  rotating_key.Close();
  chain.Break();
  open_trees.Close();
}

async::Handle Peer::CreateKey(const KeyRequest& request, exchange::Limit limit,
                              async::Callback<client::HandshakeReport> done) {
  if (!key_initiator_) {
    exchange::Initiator::Options options{
        .max_streams = kConcurrentKeyRequests,
        .highest_silence_floor = std::chrono::seconds(shared_.limits.step_seconds),
        .offers_ahead = true};
    if (settled().keepalive == config::kKeepaliveOff) options.linger = kLingerAfterAKey;
    key_initiator_ = NewInitiator(settled(), std::move(options));
  }
  return Handshake(*key_initiator_, request, limit, [this, done = std::move(done)](auto report) {
    const bool failed = !report.secret && report.secret.error().reason() != Reason::kCancelled;
    last_error_ = failed ? report.secret.error().message() : "";
    done(std::move(report));
  });
}

KeyStore::Quota Peer::Quota() const {
  return {static_cast<size_t>(shared_.limits.keys_per_peer),
          static_cast<size_t>(shared_.limits.keys)};
}

void Peer::ClaimKeys(Claim claim, async::Callback<Result<std::vector<Key>>> done) {
  claim.limit = shared_.limits.keys;
  environment_.store.Take(
      id_, std::move(claim), [self = shared_from_this(), done = std::move(done)](auto keys) {
        self->open_ || !keys ? done(std::move(keys)) : done(self->open_.error());
      });
}

void Peer::StoreKey(const KeyRequest& request, const SessionSecret& secret,
                    async::Callback<Status> done) {
  last_seen_ = Now();
  auto derived = secret.DeriveKey(request.label, request.length);
  if (!derived) return done(derived.error());
  KeyStore::Quota quota = Quota();
  quota.share = shared_.apps.ShareOf(config_.name, request.label);
  environment_.store.Put(
      id_, request.label, {secret.id(), *std::move(derived), Now() + request.lifetime()}, quota,
      [self = shared_from_this(), done = std::move(done)](const Status& stored) {
        if (!self->open_) return done(Error(Reason::kUnavailable, "this host has dropped the key"));
        if (!stored) self->NoteRefusal(stored.error());
        if (stored && self->last_error_.starts_with(kRefused)) self->last_error_.clear();
        done(stored);
      });
}

void Peer::NoteRefusal(const Error& why) { last_error_ = std::string(kRefused) + why.message(); }

client::PeerStatus Peer::GetStatus() const {
  // A tunnel needs a rotating key, so its peer is awaited even before the first one.
  const bool awaited = config_.expect_rotation || config_.wireguard;
  const Role role = rotating_key.rotation.role();
  const async::Time now = Now();
  client::PeerStatus status{
      .name = config_.name,
      .fingerprint = config_.fingerprint.ToHex(),
      .endpoint = config_.EndpointText(),
      .scheme = config_.scheme,
      .stored_keys = static_cast<uint32_t>(environment_.store.Unclaimed(id_)),
      .role = role == Role::kNone && awaited ? Role::kResponder : role,
      .rotate = config_.rotate,
      .last_error = rotating_key.rotation.last_error(),
      .keepalive = config_.keepalive,
      .expect_rotation = config_.expect_rotation,
      .wireguard = config_.wireguard ? config_.wireguard->ToString() : "",
      .fault = std::string(rotating_key.clones.Fault(now)),
      .failures = failures_,
      .instant = config_.instant,
      .claim_window = config_.claim_window,
      .next_fingerprint = config_.next_fingerprint ? config_.next_fingerprint->ToHex() : "",
      .switched = proved_ == config_.next_fingerprint,
      .invitation = config_.invitation,
      .instant_keys = instant_keys.GetStatus()};
  status.chain_off = !config_.chain;
  if (status.last_error.empty()) status.last_error = rotating_key.other_replicas_error;
  if (status.last_error.empty()) status.last_error = last_error_;
  if (const Rotation::InForce* key = rotating_key.current()) {
    status.key = {key->secret.id().ToHex(), now - key->since, key->expires - now};
  }
  const exchange::Traffic used = traffic->Total();
  status.bytes_sent = used.sent;
  status.bytes_received = used.received;
  if (const std::optional<bool> last = KeysLast()) status.keys = *last ? "lasting" : "memory";
  if (last_seen_) status.last_seen = now - *last_seen_;
  status.managed = config_.managed;
  shared_.push_receiver->Describe(status);
  if (shared_.push_sender) shared_.push_sender->Describe(*this, status);
  return status;
}

std::unique_ptr<exchange::Initiator> Peer::NewInitiator(const config::Peer& config,
                                                        exchange::Initiator::Options options) {
  options.offload = std::bind_front(&Workers::Run, &environment_.workers, "local");
  options.meter = traffic;
  options.public_keys = &environment_.public_keys;
  return std::make_unique<exchange::Initiator>(environment_.executor, environment_.dialer,
                                               config.endpoints, std::move(options));
}

async::Handle Peer::Handshake(exchange::Initiator& initiator, const KeyRequest& request,
                              exchange::Limit limit, async::Callback<client::HandshakeReport> done,
                              std::shared_ptr<const Chain> from) {
  const auto before_confirm = [this](const Fingerprint& bob, const Alice& alice) -> Status {
    if (!config_.Accepts(bob)) {
      return Error(Reason::kUnauthenticated, "its identity ", bob.ToHex(),
                   " has just been dropped");
    }
    if (alice.pattern() == Pattern::kIK) Proved(bob);
    return {};
  };
  const Kem* const scheme =
      request.rotation && before_trial_ ? FindKem(config_.scheme).value() : &kem();
  client::HandshakeOptions options{.kem = scheme,
                                   .bob = config_.fingerprint,
                                   .identity = shared_.identity,
                                   .key_request = request,
                                   .next_bob = config_.next_fingerprint,
                                   .before_confirm = before_confirm,
                                   .chain = std::move(from)};
  auto count = [self = shared_from_this(), kem = scheme,
                done = std::move(done)](client::HandshakeReport report) {
    const auto latency = report.secret ? std::optional(report.times.to_done()) : std::nullopt;
    self->environment_.monitor.CountHandshake(Monitor::Side::kInitiator, *kem, report.attempts,
                                              latency);
    if (report.secret) self->last_seen_ = self->Now();
    if (report.secret) self->store_lasts_ = report.hello && report.hello->lasting;
    if (!report.secret && report.secret.error().reason() != Reason::kCancelled) ++self->failures_;
    if (!self->open_) report.secret = Error(Reason::kCancelled, "the peer is no longer served");
    done(std::move(report));
  };
  return initiator.Handshake(std::move(options), limit, std::move(count));
}

}  // namespace pqkx::server
