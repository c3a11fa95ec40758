#include <spdlog/spdlog.h>

#include "common/rpc/wire.h"
#include "pqkx/text.h"
#include "pqkx/v1/keys.grpc.pb.h"
#include "server/services/service.h"
#include "server/services/watch_stream.h"

namespace pqkx::server {
namespace {

constexpr size_t kLongestRequestId = 256;

// Puts a key into a response, and wipes it from there at the end of the scope.
class LentKey {
 public:
  LentKey(v1::Key& key, const KeyId& id, const SecretBytes& secret, Time expires) : key_(key) {
    key.set_id(id.ToHex());
    key.mutable_secret()->assign(AsText(secret.Expose()));
    *key.mutable_expires_in() = rpc::ToProto(std::max(expires - Clock::now(), Clock::duration()));
  }
  LentKey(const LentKey&) = delete;
  LentKey& operator=(const LentKey&) = delete;
  ~LentKey() { Wipe(key_.mutable_secret()->data(), key_.secret().size()); }

 private:
  v1::Key& key_;
};

uint32_t KeyLength(uint32_t asked) { return asked == 0 ? kDefaultKeyLength : asked; }

Result<KeyRequest> ToKeyRequest(const v1::CreateKeyRequest& request) {
  const auto asked = rpc::FromProto(request.lifetime());
  if (asked.count() < 0 || asked > std::chrono::seconds(UINT32_MAX)) {
    return Error(Reason::kInvalidArgument, "lifetime must be from 0 to ", UINT32_MAX, " seconds");
  }
  KeyRequest key_request{.label = request.label(),
                         .length = KeyLength(request.length()),
                         .lifetime_seconds = static_cast<uint32_t>(
                             std::chrono::ceil<std::chrono::seconds>(asked).count())};
  if (const auto valid = key_request.Check(); !valid) return valid.error();
  return key_request;
}

// Ends a little before the caller's deadline, so that it hears which step the peer was stuck at.
Clock::duration HandshakeTimeout(const grpc::ServerContext& context, std::chrono::seconds longest) {
  const gpr_timespec deadline = gpr_convert_clock_type(context.raw_deadline(), GPR_TIMESPAN);
  if (deadline.tv_sec > 2 * longest.count()) return longest;
  const auto left = std::chrono::milliseconds(std::max(gpr_time_to_millis(deadline), 0));
  return std::min<Clock::duration>(left * 9 / 10, longest);
}

// A peer's refusal keeps its reason. Any other failure means that the peer could not be reached.
Error FromPeer(const std::string& name, const Error& error) {
  const bool unreached = error.reason() == Reason::kDeadlineExceeded ||
                         error.reason() == Reason::kCancelled ||
                         error.reason() == Reason::kUnimplemented;
  return Error(unreached ? Reason::kUnavailable : error.reason(), "peer ", Quoted(name), ": ",
               error.message());
}

class KeyWatch final : public WatchStream<v1::WatchKeyRequest, v1::WatchKeyResponse> {
 public:
  using WatchStream::WatchStream;

  Status Start(Host& host) {
    if (auto valid = CheckLabel(request().label()); !valid) return valid;
    if (auto valid = CheckKeyLength(KeyLength(request().length())); !valid) return valid;
    const auto peer = host.FindPeer(request().peer());
    if (!peer) return peer.error();
    peer_ = *peer;
    peer_->Watch(shared_from_this());
    return {};
  }

 private:
  void WriteState() override {
    v1::WatchKeyResponse response;
    const Rotation::InForce* key = peer_->rotating_key();
    if (key == nullptr) return Write(response);
    const SecretBytes secret =
        key->secret.DeriveRotatingKey(request().label(), KeyLength(request().length())).value();
    const LentKey lent(*response.mutable_key(), key->secret.id(), secret, key->expires);
    Write(response);
  }

  std::shared_ptr<Peer> peer_;
};

class KeyService final : public Service {
 public:
  explicit KeyService(Host& host) : host_(host) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(host_.loop(), methods_, &Methods::RequestCreateKey, [this](const auto& call) {
      if (const Status started = CreateKey(call); !started) call->Refuse(started.error());
    });
    Serve(host_.loop(), methods_, &Methods::RequestClaimKey, [this](const auto& call) {
      if (const Status claimed = ClaimKey(*call); !claimed) call->Refuse(claimed.error());
    });
    Serve(host_.loop(), methods_, &Methods::RequestWatchKey, [this](const auto& call) {
      const auto watch = std::make_shared<KeyWatch>(host_.loop(), call);
      call->attachment = watch;
      if (const Status started = watch->Start(host_); !started) watch->End(started.error());
    });
  }

 private:
  using Methods = v1::KeyService::AsyncService;
  using CreateCall = UnaryCall<v1::CreateKeyRequest, v1::CreateKeyResponse>;
  using ClaimCall = UnaryCall<v1::ClaimKeyRequest, v1::ClaimKeyResponse>;

  Status CreateKey(const std::shared_ptr<CreateCall>& call) {
    const auto request = ToKeyRequest(call->request);
    if (!request) return request.error();
    const auto found = host_.FindPeer(call->request.peer());
    if (!found) return found.error();
    Peer& peer = **found;
    if (peer.config().endpoints.empty()) {
      return Error(Reason::kFailedPrecondition, "peer ", Quoted(peer.config().name),
                   " has no endpoint, so this host cannot call it; give it one, or create the key "
                   "there and claim it here");
    }
    const auto timeout =
        HandshakeTimeout(call->context, std::chrono::seconds(host_.limits().step_seconds));
    peer.CreateKey(*request, timeout, [call, request = *request](client::HandshakeReport report) {
      Deliver(*call, request, report);
    });
    return {};
  }

  static void Deliver(CreateCall& call, const KeyRequest& request,
                      const client::HandshakeReport& report) {
    if (!report.secret) return call.Refuse(FromPeer(call.request.peer(), report.secret.error()));
    const KeyId& id = report.secret->id();
    const SecretBytes secret = report.secret->DeriveKey(request.label, request.length).value();
    spdlog::debug("peer {}: created key {} for {}", call.request.peer(), id.ToHex(), request.label);

    // The peer's clock for this key started after Confirm left.
    const Time expires = Clock::now() - report.times.confirm + request.lifetime();
    v1::CreateKeyResponse response;
    response.set_attempts(report.attempts);
    const LentKey lent(*response.mutable_key(), id, secret, expires);
    call.Reply(response);
  }

  Status ClaimKey(ClaimCall& call) {
    const v1::ClaimKeyRequest& request = call.request;
    if (auto valid = CheckLabel(request.label()); !valid) return valid;
    if (request.request_id().size() > kLongestRequestId) {
      return Error(Reason::kInvalidArgument, "request_id may have at most ", kLongestRequestId,
                   " bytes");
    }
    const auto id = KeyId::Parse(request.key_id());
    if (!id) return id.error();
    const auto peer = host_.FindPeer(request.peer());
    if (!peer) return peer.error();
    const auto claimed = (*peer)->Claim(*id, request.label(), request.request_id());
    if (!claimed) return claimed.error();
    spdlog::debug("peer {}: key {} was claimed", request.peer(), id->ToHex());

    v1::ClaimKeyResponse response;
    const LentKey lent(*response.mutable_key(), *id, claimed->secret, claimed->expires);
    call.Reply(response);
    return {};
  }

  Host& host_;
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewKeyService(Host& host) { return std::make_unique<KeyService>(host); }

}  // namespace pqkx::server
