// The part of Peer that keeps a rotating key in force, whichever of the two hosts starts rotations.
#include <algorithm>
#include <utility>

#include "server/node/link_budget.h"
#include "server/node/peer.h"

namespace pqkx::server {
namespace {

using Level = Monitor::Level;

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

void Peer::AcceptRotation(Arrival arrival, async::Callback<Status> done) {
  const async::Time now = Now();
  last_seen_ = now;
  if (environment_.replicas) return CommitArrival(std::move(arrival), std::move(done));
  const async::Duration lifetime = arrival.request.lifetime();
  const Status accepted =
      rotation_.Accept(std::move(arrival.secret), lifetime, arrival.answered, now);
  if (!accepted) return done(accepted);
  auto [own_tree, peers_tree] = TreesOf(arrival);
  SetTree(std::move(own_tree));
  WatchForClones(arrival.connection_id, arrival.mark, lifetime);
  MoveRotationTo(arrival.stream, lifetime);
  KeyChanged();
  Advance();
  peers_tree ? environment_.store.Plant(id_, *std::move(peers_tree), Quota(), std::move(done))
             : done({});
}

std::array<std::optional<PlantedTree>, 2> Peer::TreesOf(Arrival& arrival) const {
  if (arrival.request.claim_seconds == 0) return {};
  const async::Duration kept = arrival.request.tree_lifetime();
  return {PlantedTree{std::move(arrival.roots.bob), arrival.answered + kept},
          PlantedTree{std::move(arrival.roots.alice), Now() + kept}};
}

void Peer::SetTree(std::optional<PlantedTree> planted) {
  tree_.reset();
  if (!planted) return;
  tree_ = OwnTree{KeyTree(std::move(planted->root)), planted->expires};
  if (environment_.replicas) tree_->reserved = 0;
}

void Peer::WatchForClones(uint64_t connection, const Bytes& mark, async::Duration lifetime) {
  const bool was_cloned = clones_.peer_is_cloned(Now());
  clones_.Accepted(connection, mark, lifetime, Now());
  if (!was_cloned && clones_.peer_is_cloned(Now())) Log(Level::kWarning, kPeerIsCloned);
}

void Peer::MoveRotationTo(const std::shared_ptr<Stream>& stream, async::Duration lifetime) {
  const auto displaced = std::exchange(rotation_stream_, stream).lock();
  if (displaced && displaced != stream && clones_.MayTellDisplaced(lifetime, Now())) {
    displaced->End(Error(Reason::kAborted, "another stream has rotated your key"));
  }
}

// The peer then asks again, and gets a new key or learns that it is no longer known.
void Peer::EndRotationStream() {
  if (const auto stream = std::exchange(rotation_stream_, {}).lock()) {
    stream->End(Error(Reason::kUnavailable, "this host has dropped the rotating key"));
  }
}

void Peer::StreamEnded(const Stream& stream) {
  if (rotation_stream_.lock().get() != &stream) return;
  rotation_stream_.reset();
  DoubtTree(/*from_peer=*/true);
  ShareDoubt();
  rotation_.StreamEnded(Now());
  Advance();
}

void Peer::RetryNow() {
  if (rotation_.last_error().empty() && !clones_.this_host_is_cloned(Now())) return;
  rotation_.StreamEnded(Now());
  Advance();
}

std::string Peer::Fault() const {
  if (clones_.peer_is_cloned(Now())) return std::string(kPeerIsCloned);
  return std::string(clones_.this_host_is_cloned(Now()) ? kThisHostIsCloned : "");
}

// Bob may make keys as soon as he has Confirm, whether or not Done arrives.
void Peer::HoldConfirm(async::Callback<Status> done) {
  auto tree = std::exchange(peers_tree_awaiting_confirm_, std::nullopt);
  if (!StartsRotations()) {
    return done(Error(Reason::kCancelled, "another replica starts the rotations now"));
  }
  tree ? environment_.store.Plant(id_, *std::move(tree), Quota(), std::move(done)) : done({});
}

void Peer::Rotate() {
  const auto self = shared_from_this();
  shared_.refresh(std::string(config_.name));
  if (closed_) return;
  std::optional<KeyRequest> request = rotates_here_ ? rotation_.Start(Now()) : std::nullopt;
  if (!request) {
    turn_.reset();
    return Advance();
  }
  if (!skip_instant_) request->claim_seconds = config_.ClaimWindow().count();
  if (!rotation_initiator_) {
    exchange::Initiator::Options options{
        .max_streams = 1,
        .keepalive = KeepaliveOf(config_),
        .on_stream_end = [this](const Error& error) { OnOwnStreamEnd(error); },
        .hold_confirm = std::bind_front(&Peer::HoldConfirm, this)};
    if (config_.keepalive == config::kKeepaliveOff) {
      options.linger = {};
      options.offer_payload = NewMark(environment_.jitter);
    }
    rotation_initiator_ = NewInitiator(std::move(options));
  }
  const Replicas::Revision seen = environment_.replicas ? environment_.replicas->revision() : 0;
  auto done = [this, lifetime = request->lifetime(), seen](client::HandshakeReport report) {
    if (environment_.replicas && report.secret) return CommitOwn(std::move(report), lifetime, seen);
    OnRotationEnd(std::move(report));
  };
  rotation_call_ = Handshake(*rotation_initiator_, *request, {}, std::move(done));
}

void Peer::OnRotationEnd(client::HandshakeReport report) {
  turn_.reset();
  rotation_call_.reset();
  const std::string earlier_error = rotation_.last_error();
  failing_since_ = report.secret ? std::nullopt : std::optional(failing_since_.value_or(Now()));
  const Rotation::Timing timing = NextTiming(report);
  in_step_ = !report.secret;
  std::optional<PlantedTree> planted = std::exchange(tree_awaiting_done_, std::nullopt);
  if (report.secret) {
    skip_instant_ = false;
    if (planted) instant_refusal_.clear();
  } else if (planted && report.secret.error().reason() == Reason::kUnimplemented) {
    skip_instant_ = true;
    instant_refusal_ = report.secret.error().message();
  }
  if (rotation_.Finish(std::move(report.secret), report.confirm_sent, Now(), timing)) {
    SetTree(std::move(planted));
    other_replicas_error_.clear();
    KeyChanged();
  } else {
    DoubtTree(/*from_peer=*/false);
    if (rotation_.last_error() != earlier_error) ShareDoubt();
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
  if (error.reason() == Reason::kAborted && StartsRotations()) {
    if (!clones_.this_host_is_cloned(Now())) Log(Level::kWarning, kThisHostIsCloned);
    retry += clones_.Displaced(*config_.rotate + Rotation::kGrace, Now());
  } else {
    clones_.StreamLost();
    // Whatever broke one connection has probably broken both.
    if (key_initiator_) key_initiator_->DropChannel();
  }
  in_step_ = true;
  DoubtTree(/*from_peer=*/false);
  if (StartsRotations()) ShareDoubt();
  rotation_.StreamEnded(retry);
  Advance();
}

// The stream on which the peer rotates, or that on which this host does, has ended.
void Peer::DoubtTree(bool from_peer) {
  if (tree_ && rotation_.in_force()->from_peer == from_peer) tree_->stream_ended = true;
}

void Peer::KeyChanged() {
  if (const auto* key = rotating_key()) {
    Log(Level::kDebug, "rotated to key ", key->secret.id().ToHex());
    last_error_.clear();
  }
  for (const auto& weak : watchers_) {
    if (const auto watcher = weak.lock()) watcher->Changed();
  }
  shared_.peer_changes.Tell(config_.name);
}

void Peer::Advance() {
  if (closed_) return;
  const async::Time now = Now();
  if (rotation_.Expire(now)) {
    Log(Level::kWarning, "the rotating key has expired");
    tree_.reset();
    KeyChanged();
  }
  if (!turn_ && rotates_here_ && rotation_.state(now) == Rotation::State::kDue) {
    turn_ = shared_.pacer.Enqueue([this] { Rotate(); });
  }
  const auto& key = rotation_.in_force();
  const async::Time expiry = key ? key->expires : async::kNever;
  timer_.Set(turn_ || !rotates_here_ ? expiry : rotation_.NextWake(), [this] { Advance(); });
}

}  // namespace pqkx::server
