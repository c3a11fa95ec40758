#include "follower/key_streams.h"

#include <thread>

#include "common/rpc/event_loop.h"
#include "common/rpc/local_channel.h"
#include "common/rpc/wire.h"
#include "lib/old_daemon.h"
#include "pqkx/v1/keys.grpc.pb.h"

namespace pqkx::follower {
namespace {

using News = KeyStreams::News;

// Leaves no copy in the message. A message can wait long in a buffer, which `expires_in` leaves
// out.
RotatingKey TakeKey(v1::Key& message) {
  std::string& secret = *message.mutable_secret();
  RotatingKey key{message.id(), SecretBytes(AsBytes(secret)),
                  async::After(async::BootClock::Now(), rpc::FromProto(message.expires_in()))};
  Wipe(secret.data(), secret.size());
  key.expires = std::min(key.expires, async::Time(rpc::FromProto(message.expires_at_boottime())));
  return key;
}

KeyStreams::Changes TakeChanges(const v1::WatchKeyRequest& request, v1::WatchKeyResponse& reply) {
  KeyStreams::Changes changes;
  auto& key = changes.keys[request.peer()];
  if (reply.has_key()) key = TakeKey(*reply.mutable_key());
  return changes;
}

KeyStreams::Changes TakeChanges(const v1::WatchKeysRequest& /*request*/,
                                v1::WatchKeysResponse& reply) {
  KeyStreams::Changes changes{.more = reply.more()};
  for (v1::PeerKey& change : *reply.mutable_changes()) {
    auto& key = changes.keys[change.peer()];
    key = change.has_key() ? std::optional(TakeKey(*change.mutable_key())) : std::nullopt;
    if (key) key->fingerprint = change.fingerprint();
  }
  return changes;
}

// Lives on gRPC's loop, kept alive by its pending operation.
template <typename Request, typename Response>
class Stream : public std::enable_shared_from_this<Stream<Request, Response>> {
 public:
  Stream(rpc::EventLoop& loop, std::shared_ptr<rpc::LocalChannel> local, async::Callback<News> tell)
      : loop_(loop), local_(std::move(local)), tell_(std::move(tell)) {}

  // `prepare` is the stub's PrepareAsync method.
  void Start(auto prepare, const Request& request) {
    request_ = request;
    reader_ = (v1::KeyService::Stub(local_->channel()).*prepare)(&context_, request, loop_.queue());
    reader_->StartCall(loop_.Then(
        [self = this->shared_from_this()](bool ok) { ok ? self->Read() : self->Finish(); }));
  }

  // From any thread, also before Start.
  void Cancel() { context_.TryCancel(); }

 private:
  void Read() {
    reader_->Read(&response_, loop_.Then([this, self = this->shared_from_this()](bool ok) {
      if (!ok) return Finish();
      if (const Status usable = client::RefuseOldDaemon(response_); !usable) {
        return tell_(usable.error());
      }
      tell_(TakeChanges(request_, response_));
      Read();
    }));
  }

  void Finish() {
    reader_->Finish(&status_, loop_.Then([this, self = this->shared_from_this()](bool) {
      tell_(local_->Explain(status_));
    }));
  }

  rpc::EventLoop& loop_;
  std::shared_ptr<rpc::LocalChannel> local_;
  async::Callback<News> tell_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<Response>> reader_;
  Request request_;
  Response response_;
  grpc::Status status_;
};

}  // namespace

struct KeyStreams::Transport {
  ~Transport() { loop.Stop(); }

  std::shared_ptr<rpc::LocalChannel> local;
  rpc::EventLoop loop;
  std::jthread thread{[this] { loop.Run(); }};
};

KeyStreams::KeyStreams(net::Reactor& reactor, KeySource source)
    : reactor_(reactor), source_(std::move(source)) {}

KeyStreams::~KeyStreams() = default;

Status KeyStreams::Connect() {
  if (transport_ && !transport_->local->HungUp()) return {};
  auto local = PQKX_TRY(rpc::LocalChannel::Connect(source_.socket));
  if (!transport_) transport_ = std::make_unique<Transport>();
  transport_->local = std::move(local);
  return {};
}

async::Handle KeyStreams::Watch(const std::string& peer, async::Callback<News> heard) {
  // The handle owns the listener, so news that is on its way when that is dropped goes unheard.
  const auto listener = std::make_shared<async::Callback<News>>(std::move(heard));
  const auto tell = [&reactor = reactor_, weak = std::weak_ptr(listener)](News news) {
    reactor.Post([weak, shared = std::make_shared<News>(std::move(news))] {
      if (const auto alive = weak.lock()) (*alive)(std::move(*shared));
    });
  };
  const auto start = [&]<typename Response>(auto prepare, auto request, const Response& /*type*/) {
    request.set_label(source_.label);
    request.set_length(source_.length);
    const auto stream = std::make_shared<Stream<decltype(request), Response>>(
        transport_->loop, transport_->local, tell);
    transport_->loop.Post([stream, prepare, request] { stream->Start(prepare, request); });
    return async::OnDrop([stream, listener] { stream->Cancel(); });
  };
  if (IsPattern(peer)) {
    v1::WatchKeysRequest request;
    request.set_peers(peer);
    return start(&v1::KeyService::Stub::PrepareAsyncWatchKeys, request, v1::WatchKeysResponse());
  }
  v1::WatchKeyRequest request;
  request.set_peer(peer);
  return start(&v1::KeyService::Stub::PrepareAsyncWatchKey, request, v1::WatchKeyResponse());
}

}  // namespace pqkx::follower
