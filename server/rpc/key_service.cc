#include "common/rpc/wire.h"
#include "pqkx/v1/keys.grpc.pb.h"
#include "server/node/key_api.h"
#include "server/rpc/service.h"
#include "server/rpc/watch_stream.h"

namespace pqkx::server {
namespace {

// Puts a key into a response, and wipes it from there at the end of the scope.
class LentKey {
 public:
  LentKey(v1::Key& message, const Key& key, async::Time now) : message_(message) {
    const async::Duration left = std::max(key.expires - now, async::Duration());
    const auto wall = rpc::ToProto(std::chrono::system_clock::now().time_since_epoch() + left);
    message.set_id(key.id.ToHex());
    message.mutable_secret()->assign(AsText(key.secret.Expose()));
    *message.mutable_expires_in() = rpc::ToProto(left);
    *message.mutable_expires_at_boottime() = rpc::ToProto(key.expires.time_since_epoch());
    message.mutable_expires_at()->set_seconds(wall.seconds());
    message.mutable_expires_at()->set_nanos(wall.nanos());
  }
  LentKey(const LentKey&) = delete;
  LentKey& operator=(const LentKey&) = delete;
  ~LentKey() { Wipe(message_.mutable_secret()->data(), message_.secret().size()); }

 private:
  v1::Key& message_;
};

async::Duration TimeLeft(const grpc::ServerContext& context) {
  const gpr_timespec left = gpr_convert_clock_type(context.raw_deadline(), GPR_TIMESPAN);
  return std::chrono::milliseconds(std::max(gpr_time_to_millis(left), 0));  // It saturates.
}

class KeyStream final : public WatchStream<v1::WatchKeyRequest, v1::WatchKeyResponse> {
 public:
  using WatchStream::WatchStream;

  void Follow(Result<KeyWatch> watch) {
    if (!watch) return End(watch.error());
    watch_.emplace(*std::move(watch)).Start(shared_from_this());
  }

 private:
  void WriteState() override {
    v1::WatchKeyResponse response;
    const std::optional<Key> key = watch_->Current();
    if (!key) return Write(response);
    const LentKey lent(*response.mutable_key(), *key, Now());
    Write(response);
  }

  std::optional<KeyWatch> watch_;
};

class KeyService final : public Service {
 public:
  KeyService(rpc::EventLoop& loop, Node& node) : loop_(loop), api_(node) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(loop_, methods_, &Methods::RequestCreateKey, [this](const auto& call) { Create(call); });
    Serve(loop_, methods_, &Methods::RequestClaimKey, [this](const auto& call) { Claim(call); });
    Serve(loop_, methods_, &Methods::RequestWatchKey, [this](const auto& call) {
      const v1::WatchKeyRequest& request = call->request;
      const auto stream = std::make_shared<KeyStream>(call);
      call->Attach(stream);
      stream->Follow(api_.Watch(caller_, {request.peer(), request.label(), request.length()}));
    });
  }

 private:
  using Methods = v1::KeyService::AsyncService;

  void Create(const std::shared_ptr<UnaryCall<v1::CreateKeyRequest, v1::CreateKeyResponse>>& call) {
    const v1::CreateKeyRequest& request = call->request;
    const auto reply = [call](const Result<CreatedKey>& created) {
      if (!created) return call->Refuse(created.error());
      v1::CreateKeyResponse response;
      response.set_attempts(created->attempts);
      response.set_instant(created->instant);
      const LentKey lent(*response.mutable_key(), created->key, call->loop.Now());
      call->Reply(response);
    };
    call->Attach(api_.Create(
        caller_, {request.peer(), request.label(), request.length()},
        {rpc::FromProto(request.lifetime()), TimeLeft(call->context), request.fresh()}, reply));
  }

  void Claim(const std::shared_ptr<UnaryCall<v1::ClaimKeyRequest, v1::ClaimKeyResponse>>& call) {
    const v1::ClaimKeyRequest& request = call->request;
    const auto reply = [call](const Result<Key>& key) {
      if (!key) return call->Refuse(key.error());
      v1::ClaimKeyResponse response;
      const LentKey lent(*response.mutable_key(), *key, call->loop.Now());
      call->Reply(response);
    };
    api_.Claim(caller_, {request.peer(), request.label()}, request.key_id(), request.request_id(),
               reply);
  }

  rpc::EventLoop& loop_;
  KeyApi api_;
  const Caller caller_{"an application"};  // Whoever can open the socket has every right.
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewKeyService(rpc::EventLoop& loop, Node& node) {
  return std::make_unique<KeyService>(loop, node);
}

}  // namespace pqkx::server
