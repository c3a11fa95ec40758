#include "server/node/key_api.h"

#include "pqkx/text.h"

namespace pqkx::server {
namespace {

constexpr size_t kLongestRequestId = 256;
constexpr int kStepsInACreate = 10;  // Of limits.step_seconds.

uint32_t KeyLength(const KeyUse& use) { return use.length == 0 ? kDefaultKeyLength : use.length; }

Result<KeyRequest> ToKeyRequest(const KeyUse& use, async::Duration lifetime) {
  if (lifetime.count() < 0 || lifetime > std::chrono::seconds(UINT32_MAX)) {
    return Error(Reason::kInvalidArgument, "lifetime must be from 0 to ", UINT32_MAX, " seconds");
  }
  KeyRequest request{.label = use.label,
                     .length = KeyLength(use),
                     .lifetime_seconds = static_cast<uint32_t>(
                         std::chrono::ceil<std::chrono::seconds>(lifetime).count())};
  PQKX_TRY(request.Check());
  return request;
}

// A peer's refusal keeps its reason. Any other failure means that the peer could not be reached.
Error FromPeer(const std::string& name, const Error& error) {
  const bool unreached = error.reason() == Reason::kDeadlineExceeded ||
                         error.reason() == Reason::kCancelled ||
                         error.reason() == Reason::kUnimplemented;
  return Error(unreached ? Reason::kUnavailable : error.reason(), "peer ", Quoted(name), ": ",
               error.message());
}

}  // namespace

std::optional<Key> KeyWatch::Current() const {
  const Rotation::InForce* key = peer_->rotating_key();
  if (key == nullptr) return std::nullopt;
  return Key{key->secret.id(), key->secret.DeriveRotatingKey(use_.label, KeyLength(use_)).value(),
             key->expires};
}

async::Handle KeyApi::Create(const Caller& caller, const KeyUse& use, const CreateOptions& options,
                             const async::Callback<Result<CreatedKey>>& done) {
  const auto started = StartCreate(caller, use, options, done);
  if (started) return *started;
  done(started.error());
  return nullptr;
}

Result<async::Handle> KeyApi::StartCreate(const Caller& caller, const KeyUse& use,
                                          const CreateOptions& options,
                                          const async::Callback<Result<CreatedKey>>& done) {
  const KeyRequest request = PQKX_TRY(ToKeyRequest(use, options.lifetime));
  const auto peer = PQKX_TRY(node_.FindPeer(use.peer));
  Result<Key> instant = options.fresh
                            ? Error(Reason::kFailedPrecondition, "a fresh key needs a handshake")
                            : peer->MakeKey(request);
  if (instant) {
    Log(caller, use, "created instant key ", instant->id);
    done(CreatedKey{*std::move(instant), /*attempts=*/0, /*instant=*/true});
    return async::Handle();
  }
  if (peer->config().endpoints.empty()) {
    return Error(Reason::kFailedPrecondition, "peer ", Quoted(use.peer),
                 " has no endpoint, so this host cannot call it, and ", instant.error().message(),
                 "; give it one, create the key there and claim it here, or set --instant and "
                 "--claim-window there");
  }
  // It ends a little before the caller gives up, who then hears which step the peer was stuck at.
  const exchange::Limit limit{
      .hard = std::min<async::Duration>(
          options.patience / 10 * 9,
          kStepsInACreate * std::chrono::seconds(node_.limits().step_seconds))};
  return peer->CreateKey(request, limit, [this, caller, use, request, done](const auto& report) {
    if (!report.secret) return done(FromPeer(use.peer, report.secret.error()));
    const KeyId& id = report.secret->id();
    Log(caller, use, "created key ", id);
    // The peer's clock for this key started after Confirm left.
    const async::Time expires = node_.Now() - report.times.confirm + request.lifetime();
    done(CreatedKey{{id, report.secret->DeriveKey(request.label, request.length).value(), expires},
                    report.attempts});
  });
}

void KeyApi::Claim(const Caller& caller, const KeyUse& use, std::string_view key_id,
                   std::string_view request_id, const async::Callback<Result<Key>>& done) {
  const Status started = StartClaim(caller, use, key_id, request_id, done);
  if (!started) done(started.error());
}

Status KeyApi::StartClaim(const Caller& caller, const KeyUse& use, std::string_view key_id,
                          std::string_view request_id, const async::Callback<Result<Key>>& done) {
  PQKX_TRY(CheckLabel(use.label));
  if (request_id.size() > kLongestRequestId) {
    return Error(Reason::kInvalidArgument, "request_id may have at most ", kLongestRequestId,
                 " bytes");
  }
  const KeyId id = PQKX_TRY(KeyId::Parse(key_id));
  const auto peer = PQKX_TRY(node_.FindPeer(use.peer));
  peer->ClaimKey({id, use.label, std::string(request_id)},
                 [this, caller, use, done](Result<Key> key) {
                   if (key) Log(caller, use, "claimed key ", key->id);
                   done(std::move(key));
                 });
  return {};
}

Result<KeyWatch> KeyApi::Watch(const Caller& caller, KeyUse use) {
  PQKX_TRY(CheckLabel(use.label));
  PQKX_TRY(CheckKeyLength(KeyLength(use)));
  auto peer = PQKX_TRY(node_.FindPeer(use.peer));
  Log(caller, use, "watches the rotating key");
  return KeyWatch(std::move(peer), std::move(use));
}

void KeyApi::Log(const Caller& caller, const KeyUse& use, std::string_view deed,
                 const std::optional<KeyId>& id) const {
  node_.environment().monitor.Log(Monitor::Level::kDebug, "peer ", use.peer, ": ", caller.name, " ",
                                  deed, id ? id->ToHex() : "", " for ", use.label);
}

}  // namespace pqkx::server
