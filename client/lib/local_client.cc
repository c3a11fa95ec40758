#include "pqkx/client/local_client.h"

#include <mutex>

#include "common/rpc/admin_wire.h"
#include "common/rpc/event_loop.h"
#include "common/rpc/local_channel.h"
#include "common/rpc/wire.h"
#include "pqkx/text.h"
#include "pqkx/v1/admin.grpc.pb.h"
#include "pqkx/v1/keys.grpc.pb.h"

namespace pqkx::client {
namespace {

using LocalChannelOrError = Result<std::shared_ptr<rpc::LocalChannel>>;

// Leaves no copy in the message.
Key TakeKey(v1::Key& message) {
  std::string& secret = *message.mutable_secret();
  Key key{message.id(), SecretBytes(AsBytes(secret)), rpc::FromProto(message.expires_in())};
  Wipe(secret.data(), secret.size());
  // The message may have waited. A daemon of version 0.1 gives no means to tell.
  if (message.has_expires_at_boottime()) {
    const auto now = async::BootClock::Now().time_since_epoch();
    key.expires_in = std::min(key.expires_in, rpc::FromProto(message.expires_at_boottime()) - now);
    key.expires_in = std::max(key.expires_in, async::Duration());
  }
  return key;
}

// Protobuf cannot carry other bytes than UTF-8 in a string, and would fail obscurely.
Status CheckNames(std::string_view peer, std::string_view label) {
  if (std::ranges::any_of(peer, [](unsigned char c) { return c > '~'; })) {
    return Error(Reason::kNotFound, "no peer is named ", Quoted(peer), "; see `pqkx peer list`");
  }
  return CheckLabel(label);
}

}  // namespace

struct KeyWatch::Impl {
  ~Impl() {
    cancelled = true;
    context.TryCancel();
  }

  void Start(const LocalChannelOrError& connected, const v1::WatchKeyRequest& request) {
    if (!connected) {
      end = connected.error();
      return;
    }
    local = *connected;
    reader = v1::KeyService::Stub(local->channel())
                 .PrepareAsyncWatchKey(&context, request, loop.queue());
    reader->StartCall(loop.Then([this](bool ok) { ok ? Read() : Finish(); }));
  }

  void Read() {
    reader->Read(&response, loop.Then([this](bool ok) {
      if (!ok || cancelled) return Finish();  // Once cancelled, `expiry` may be gone.
      if (response.has_key()) {
        unseen = TakeKey(*response.mutable_key());
        known_keyless = false;
        // A daemon that hangs must not keep a key alive.
        expires = async::After(loop.Now(), (*unseen)->expires_in);
        expiry.Set(expires, [this] { LoseKey(); });
      } else {
        LoseKey();
      }
      Read();
    }));
  }

  void LoseKey() {
    if (!std::exchange(known_keyless, true)) unseen.emplace();
  }

  void Finish() {
    reader->Finish(&status, loop.Then([this](bool) { end = local->Explain(status); }));
  }

  std::shared_ptr<rpc::LocalChannel> local;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReader<v1::WatchKeyResponse>> reader;
  v1::WatchKeyResponse response;
  grpc::Status status;
  std::optional<std::optional<Key>> unseen;
  async::Time expires;  // Of the newest key.
  bool known_keyless = false;
  std::optional<Error> end;
  std::atomic<bool> cancelled = false;
  rpc::EventLoop loop;  // After those, so that its destructor's handlers find them alive.
  async::Timer expiry{loop};
};

KeyWatch::KeyWatch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
KeyWatch::KeyWatch(KeyWatch&&) noexcept = default;
KeyWatch& KeyWatch::operator=(KeyWatch&&) noexcept = default;
KeyWatch::~KeyWatch() = default;

Result<std::optional<Key>> KeyWatch::Next() {
  while (!impl_->unseen && !impl_->end) impl_->loop.RunOne();
  impl_->loop.Poll();  // Newer states may be waiting in HTTP/2's buffers.
  if (impl_->cancelled) return Error(Reason::kCancelled, "the watch was cancelled");
  if (!impl_->unseen) return *impl_->end;
  if (*impl_->unseen) {
    (*impl_->unseen)->expires_in = std::max(impl_->expires - impl_->loop.Now(), async::Duration());
  }
  return *std::exchange(impl_->unseen, std::nullopt);
}

void KeyWatch::Cancel() {
  impl_->cancelled = true;
  impl_->context.TryCancel();
}

class LocalClient::Impl {
 public:
  Impl(std::filesystem::path socket, std::chrono::nanoseconds timeout)
      : socket_(std::move(socket)), timeout_(timeout) {}

  LocalChannelOrError Channel() {
    const std::scoped_lock lock(mutex_);
    if (local_ && !local_->HungUp()) return local_;
    auto connected = rpc::LocalChannel::Connect(socket_);
    local_ = connected ? *connected : nullptr;
    return connected;
  }

  template <typename Stub, typename Request, typename Response>
  Result<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                     Response*),
                        const Request& request) {
    const auto local = PQKX_TRY(Channel());
    grpc::ClientContext context;
    context.set_deadline(rpc::DeadlineIn(timeout_));
    Response response;
    const grpc::Status status = (Stub(local->channel()).*method)(&context, request, &response);
    if (!status.ok()) return local->Explain(status);
    return response;
  }

 private:
  std::filesystem::path socket_;
  std::chrono::nanoseconds timeout_;
  std::mutex mutex_;
  std::shared_ptr<rpc::LocalChannel> local_;
};

LocalClient::LocalClient(const std::filesystem::path& socket, std::chrono::nanoseconds timeout)
    : impl_(std::make_unique<Impl>(socket, timeout)) {}
LocalClient::LocalClient(LocalClient&&) noexcept = default;
LocalClient& LocalClient::operator=(LocalClient&&) noexcept = default;
LocalClient::~LocalClient() = default;

Result<CreatedKey> LocalClient::CreateKey(std::string_view peer, std::string_view label,
                                          const CreateKeyOptions& options) const {
  PQKX_TRY(CheckNames(peer, label));
  v1::CreateKeyRequest request;
  request.set_peer(std::string(peer));
  request.set_label(std::string(label));
  request.set_length(options.length);
  request.mutable_lifetime()->set_seconds(options.lifetime.count());
  request.set_fresh(options.fresh);
  auto response = PQKX_TRY(impl_->Call(&v1::KeyService::Stub::CreateKey, request));
  return CreatedKey{TakeKey(*response.mutable_key()), static_cast<int>(response.attempts()),
                    response.instant()};
}

Result<Key> LocalClient::ClaimKey(std::string_view peer, std::string_view label,
                                  std::string_view key_id, std::string_view request_id) const {
  PQKX_TRY(CheckNames(peer, label));
  const auto id = PQKX_TRY(KeyId::Parse(key_id));
  v1::ClaimKeyRequest request;
  request.set_peer(std::string(peer));
  request.set_label(std::string(label));
  request.set_key_id(id.ToHex());
  request.set_request_id(std::string(request_id));
  auto response = PQKX_TRY(impl_->Call(&v1::KeyService::Stub::ClaimKey, request));
  return TakeKey(*response.mutable_key());
}

KeyWatch LocalClient::WatchKey(std::string_view peer, std::string_view label,
                               uint32_t length) const {
  v1::WatchKeyRequest request;
  request.set_peer(std::string(peer));
  request.set_label(std::string(label));
  request.set_length(length);
  const Status checked = CheckNames(peer, label);
  auto watch = std::make_unique<KeyWatch::Impl>();
  watch->Start(checked ? impl_->Channel() : checked.error(), request);
  return KeyWatch(std::move(watch));
}

Result<DaemonStatus> LocalClient::GetStatus() const {
  return rpc::FromProto(
      PQKX_TRY(impl_->Call(&v1::AdminService::Stub::GetStatus, v1::GetStatusRequest())));
}

Status LocalClient::Reload() const {
  PQKX_TRY(impl_->Call(&v1::AdminService::Stub::Reload, v1::ReloadRequest()));
  return {};
}

}  // namespace pqkx::client
