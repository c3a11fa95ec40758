#include "server/peers/peer.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace pqkx::server {
namespace {

constexpr size_t kConcurrentKeyRequests = 16;

}  // namespace

Peer::Peer(const Context& context, const Fingerprint& fingerprint)
    : context_(context),
      timer_(context.loop),
      rotation_(context.identity.fingerprint(), fingerprint, Clock::now()) {}

void Peer::Configure(const config::Peer& config) {
  const bool moved = config.endpoints != config_.endpoints;
  if (moved) key_initiator_.reset();
  if (moved || !config.rotate) rotation_initiator_.reset();
  if (moved || config.scheme != config_.scheme) {
    rotation_.SetInterval(std::nullopt, Clock::now());  // So that the next one is due at once.
    last_error_.clear();
  }
  config_ = config;
  kem_ = FindKem(config.scheme).value();  // The file was checked against the catalog.
  rotation_.SetInterval(config.rotate, Clock::now());
  Advance();
}

void Peer::Close(const Error& why) {
  closed_ = true;
  timer_.Cancel();
  keys_ = {};
  key_initiator_.reset();
  rotation_initiator_.reset();
  rotation_ = Rotation(context_.identity.fingerprint(), config_.fingerprint, Clock::now());
  context_.metrics.RemovePeer(config_.name);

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

void Peer::CreateKey(const KeyRequest& request, Clock::duration timeout, Done done) {
  if (!key_initiator_) key_initiator_ = NewInitiator({.max_streams = kConcurrentKeyRequests});
  Handshake(*key_initiator_, request, timeout, [this, done = std::move(done)](auto report) {
    const bool failed = !report.secret && report.secret.error().reason() != Reason::kCancelled;
    last_error_ = failed ? report.secret.error().message() : "";
    done(std::move(report));
  });
}

Status Peer::Accept(const KeyRequest& request, SessionSecret secret, Time answered,
                    const std::shared_ptr<Stream>& stream) {
  const Time now = Clock::now();
  const Status status = request.rotation
                            ? rotation_.Accept(std::move(secret), request.lifetime(), answered, now)
                            : keys_.Put(secret, request, context_.limits.keys_per_peer, now);
  if (status && request.rotation) {
    rotation_stream_ = stream;
    KeyChanged();
  }
  Advance();
  return status;
}

void Peer::StreamEnded(const Stream& stream) {
  if (rotation_stream_.lock().get() != &stream) return;
  rotation_.StreamEnded(Clock::now());
  Advance();
}

Result<ClaimedKey> Peer::Claim(const KeyId& id, std::string_view label,
                               std::string_view request_id) {
  auto claimed = keys_.Claim(id, label, request_id, Clock::now());
  Advance();
  return claimed;
}

void Peer::Watch(const std::shared_ptr<Watcher>& watcher) {
  std::erase_if(watchers_, [](const auto& weak) { return weak.expired(); });
  watchers_.push_back(watcher);
  watcher->Changed();
}

const Rotation::InForce* Peer::rotating_key() const {
  const auto& key = rotation_.in_force();
  return key && Clock::now() < key->expires ? &*key : nullptr;
}

Role Peer::role() const {
  // A tunnel needs a rotating key, so its peer is awaited even before the first one.
  return rotation_.role() == Role::kNone && config_.wireguard ? Role::kResponder : rotation_.role();
}

const std::string& Peer::last_error() const {
  return rotation_.last_error().empty() ? last_error_ : rotation_.last_error();
}

std::unique_ptr<rpc::Initiator> Peer::NewInitiator(rpc::Initiator::Options options) {
  options.run_slow = [&scheduler = context_.scheduler](Scheduler::Job job) {
    scheduler.RunSlow("local", std::move(job));
  };
  return std::make_unique<rpc::Initiator>(context_.loop, config_.endpoints.front(),
                                          std::move(options));
}

void Peer::Handshake(rpc::Initiator& initiator, const KeyRequest& request, Clock::duration timeout,
                     Done done) {
  client::HandshakeOptions options{.kem = kem_,
                                   .bob = config_.fingerprint,
                                   .identity = context_.identity,
                                   .key_request = request,
                                   .timeout = timeout};
  initiator.Handshake(std::move(options), [self = shared_from_this(), kem = kem_,
                                           done = std::move(done)](client::HandshakeReport report) {
    const auto latency = report.secret ? std::optional(report.times.to_done()) : std::nullopt;
    self->context_.metrics.CountHandshake(Metrics::Side::kInitiator, *kem, report.attempts,
                                          latency);
    done(std::move(report));
  });
}

void Peer::Rotate(const KeyRequest& request) {
  if (!rotation_initiator_) {
    const auto on_stream_end = [this](const Error& error) {
      spdlog::debug("peer {}: the rotation stream ended: {}", config_.name, error.message());
      rotation_.StreamEnded(Clock::now());
      Advance();
    };
    rotation_initiator_ =
        NewInitiator({.max_streams = 1, .keepalive = true, .on_stream_end = on_stream_end});
  }
  Handshake(*rotation_initiator_, request, Rotation::Timeout(*kem_), [this](auto report) {
    if (closed_) return;
    const std::string earlier_error = rotation_.last_error();
    if (rotation_.Finish(std::move(report.secret), report.confirm_sent, Clock::now())) KeyChanged();
    if (const std::string& error = rotation_.last_error(); error != earlier_error) {
      if (error.empty()) {
        spdlog::info("peer {}: rotation works again", config_.name);
      } else {
        spdlog::warn("peer {}: cannot rotate, and will keep trying: {}", config_.name, error);
      }
    }
    Advance();
  });
}

void Peer::KeyChanged() {
  if (const auto* key = rotating_key()) {
    spdlog::debug("peer {}: rotated to key {}", config_.name, key->secret.id().ToHex());
    last_error_.clear();
  }
  for (const auto& weak : watchers_) {
    if (const auto watcher = weak.lock()) watcher->Changed();
  }
}

void Peer::Advance() {
  if (closed_) return;
  const Time now = Clock::now();
  keys_.Sweep(now);
  if (rotation_.Expire(now)) {
    spdlog::warn("peer {}: the rotating key has expired", config_.name);
    KeyChanged();
  }
  if (const auto request = rotation_.Start(now)) Rotate(*request);

  const auto* key = rotating_key();
  context_.metrics.SetPeer(config_.name, keys_.unclaimed(),
                           key ? std::optional(key->since) : std::nullopt);
  if (const Time wake = std::min(rotation_.NextWake(), keys_.NextSweep()); wake != Time::max()) {
    timer_.Set(wake, [this] { Advance(); });
  }
}

}  // namespace pqkx::server
