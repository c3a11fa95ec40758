#include "server/node/peer.h"

#include <utility>

#include "server/node/link_budget.h"

namespace pqkx::server {
namespace {

using Level = Monitor::Level;

constexpr size_t kConcurrentKeyRequests = 16;

// With keepalive off, a burst of keys still shares one connection.
constexpr std::chrono::seconds kLingerAfterAKey{10};

constexpr std::string_view kRefused = "this host refused its key: ";

}  // namespace

Peer::Peer(Shared& shared, const config::Peer& config)
    : shared_(shared),
      environment_(shared.environment),
      id_(PeerIdOf(config.name)),
      config_{.name = config.name},
      proved_(config.fingerprint),
      timer_(environment_.executor),
      rotation_(shared.identity.fingerprint(), config.fingerprint, Now()) {}

bool Peer::CanBecome(const config::Peer& config) const {
  // A replica cannot know what the peer has proved to the others.
  const auto& next = environment_.replicas ? config_.next_fingerprint : used_next_;
  return config.Continues(config_) && (!next || config.Accepts(*next));
}

void Peer::Resume(const Peer& suspended) {
  Log(Level::kInfo, "no longer suspended");
  proved_ = suspended.proved_;
  used_next_ = suspended.used_next_;
}

void Peer::Configure(const config::Peer& config) {
  const bool relinked =
      config.endpoints != config_.endpoints || KeepaliveOf(config) != KeepaliveOf(config_);
  if (config.endpoints != config_.endpoints || config.keepalive != config_.keepalive) {
    key_initiator_.reset();
  }
  if (relinked || !config.rotate) {
    rotation_initiator_.reset();
    DoubtTree(/*from_peer=*/false);
  }
  const bool identity_dropped = !config.Accepts(proved_);
  if (identity_dropped) proved_ = config.fingerprint;
  if (used_next_ != config.next_fingerprint) used_next_.reset();
  rotation_.SetFingerprints(shared_.identity.fingerprint(), proved_, Now());
  if (relinked || identity_dropped || config.scheme != config_.scheme ||
      config.ClaimWindow() != config_.ClaimWindow()) {
    rotation_.SetInterval(std::nullopt, Now());  // So that the next one is due at once.
    last_error_.clear();
    other_replicas_error_.clear();
    instant_refusal_.clear();
    skip_instant_ = false;
  }
  shared_.peers_called += size_t{config.rotate.has_value()} - size_t{config_.rotate.has_value()};
  config_ = config;
  environment_.store.Know(config_);
  environment_.store.Proved(id_, proved_);
  kem_ = FindKem(config.scheme).value();  // The file was checked against the catalog.
  rotation_.SetInterval(config.rotate, Now());
  Advance();
}

void Peer::Proved(const Fingerprint& fingerprint) {
  if (closed_) return;
  if (fingerprint == config_.next_fingerprint) used_next_ = fingerprint;
  if (std::exchange(proved_, fingerprint) == fingerprint) return;
  Log(Level::kInfo, "it now has the identity ", fingerprint.ToHex());
  environment_.store.Proved(id_, proved_);
  rotation_.SetFingerprints(shared_.identity.fingerprint(), proved_, Now());
  Advance();
}

// A peer that was not told shows at once, while the key in force has time left.
void Peer::OwnIdentityChanged() {
  rotation_.SetFingerprints(shared_.identity.fingerprint(), proved_, Now());
  rotation_.StreamEnded(Now());
  in_step_ = true;
  Advance();
}

void Peer::Close(const Error& why) {
  closed_ = why;
  if (config_.rotate) --shared_.peers_called;
  timer_.Cancel();
  environment_.store.Suspend(id_);
  tree_.reset();
  tree_awaiting_done_.reset();
  peers_tree_awaiting_confirm_.reset();
  turn_.reset();
  rotation_call_.reset();
  key_initiator_.reset();
  rotation_initiator_.reset();
  rotation_ = Rotation(shared_.identity.fingerprint(), config_.fingerprint, Now());
  EndRotationStream();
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
    options.offers_ahead = true;
    key_initiator_ = NewInitiator(std::move(options));
  }
  return Handshake(*key_initiator_, request, limit, [this, done = std::move(done)](auto report) {
    const bool failed = !report.secret && report.secret.error().reason() != Reason::kCancelled;
    last_error_ = failed ? report.secret.error().message() : "";
    done(std::move(report));
  });
}

Result<Key> Peer::MakeKey(const KeyRequest& request) {
  if (UsableTree() == nullptr || NeedsLeaves()) {
    return Error(Reason::kFailedPrecondition, "no rotation with instant keys is in force");
  }
  if (const async::Duration left = tree_->claimable_until - Now(); left < request.lifetime()) {
    return Error(Reason::kFailedPrecondition, "an instant key would last only ",
                 left / std::chrono::seconds(1), " s, not ", request.lifetime().count());
  }
  InstantKey key = PQKX_TRY(tree_->tree.Make(request.label, request.length));
  if (tree_->reserved) --*tree_->reserved;
  ++instant_keys_made_;
  return Key{key.id, std::move(key.secret), tree_->claimable_until};
}

const OwnTree* Peer::UsableTree() const {
  return tree_ && rotating_key() && tree_->IsUsedWith(config_) ? &*tree_ : nullptr;
}

KeyStore::Quota Peer::Quota() const {
  return {static_cast<size_t>(shared_.limits.keys_per_peer),
          static_cast<size_t>(shared_.limits.keys)};
}

void Peer::ClaimKeys(Claim claim, async::Callback<Result<std::vector<Key>>> done) {
  environment_.store.Take(id_, std::move(claim),
                          [self = shared_from_this(), done = std::move(done)](auto keys) {
                            if (!self->closed_) return done(std::move(keys));
                            done(*self->closed_);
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
  KeyStore::Quota quota = Quota();
  quota.share = shared_.apps.ShareOf(config_.name, request.label);
  environment_.store.Put(
      id_, request.label, {secret.id(), *std::move(derived), Now() + request.lifetime()}, quota,
      [self = shared_from_this(), done = std::move(done)](const Status& stored) {
        if (self->closed_)
          return done(Error(Reason::kUnavailable, "this host has dropped the key"));
        if (!stored) self->NoteRefusal(stored.error());
        if (stored && self->last_error_.starts_with(kRefused)) self->last_error_.clear();
        done(stored);
      });
}

void Peer::NoteRefusal(const Error& why) { last_error_ = std::string(kRefused) + why.message(); }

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
      .stored_keys = static_cast<uint32_t>(environment_.store.Unclaimed(id_)),
      .role = rotation_.role() == Role::kNone && awaited ? Role::kResponder : rotation_.role(),
      .rotate = config_.rotate,
      .last_error = LastError(),
      .keepalive = config_.keepalive,
      .expect_rotation = config_.expect_rotation,
      .wireguard = config_.wireguard ? config_.wireguard->ToString() : "",
      .fault = Fault(),
      .failures = failures_,
      .instant = config_.instant,
      .claim_window = config_.claim_window,
      .next_fingerprint = config_.next_fingerprint ? config_.next_fingerprint->ToHex() : "",
      .switched = proved_ == config_.next_fingerprint,
      .invitation = config_.invitation};
  const KeyStore::TreeCounts trees = environment_.store.CountTrees(id_);
  status.instant_keys = {{}, instant_keys_made_, trees.claimed, trees.held, trees.dropped};
  if (const OwnTree* tree = UsableTree())
    status.instant_keys.expires_in = tree->claimable_until - now;
  if (const Rotation::InForce* key = rotating_key()) {
    status.key = {key->secret.id().ToHex(), now - key->since, key->expires - now};
  }
  if (last_seen_) status.last_seen = now - *last_seen_;
  return status;
}

std::string Peer::LastError() const {
  if (!rotation_.last_error().empty()) return rotation_.last_error();
  if (!other_replicas_error_.empty()) return other_replicas_error_;
  return last_error_.empty() ? instant_refusal_ : last_error_;
}

std::unique_ptr<exchange::Initiator> Peer::NewInitiator(exchange::Initiator::Options options) {
  options.offload = [&workers = environment_.workers](const void* caller, bool slow,
                                                      async::Job work, async::Job done) {
    workers.Run("local", caller, slow, std::move(work), std::move(done));
  };
  options.public_keys = &environment_.public_keys;
  return std::make_unique<exchange::Initiator>(environment_.executor, environment_.dialer,
                                               config_.endpoints, std::move(options));
}

async::Handle Peer::Handshake(exchange::Initiator& initiator, const KeyRequest& request,
                              exchange::Limit limit,
                              async::Callback<client::HandshakeReport> done) {
  client::HandshakeOptions options{
      .kem = kem_,
      .bob = config_.fingerprint,
      .identity = shared_.identity,
      .key_request = request,
      .next_bob = config_.next_fingerprint,
      .before_confirm = std::bind_front(&Peer::BeforeConfirm, this, request)};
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

Status Peer::BeforeConfirm(const KeyRequest& request, const Fingerprint& bob, const Alice& alice) {
  if (!config_.Accepts(bob)) {
    return Error(Reason::kUnauthenticated, "its identity ", bob.ToHex(), " has just been dropped");
  }
  Proved(bob);
  if (request.claim_seconds == 0) return {};
  TreeRoots roots = PQKX_TRY(alice.PlantTrees());
  const async::Time end = Now() + request.tree_lifetime();
  peers_tree_awaiting_confirm_ = PlantedTree{std::move(roots.bob), end};
  tree_awaiting_done_ = PlantedTree{std::move(roots.alice), end};
  return {};
}

}  // namespace pqkx::server
