#include "follower/key_streams.h"

#include <thread>

#include "common/rpc/event_loop.h"
#include "common/rpc/local_channel.h"
#include "common/rpc/wire.h"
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
  if (message.has_expires_at_boottime()) {
    key.expires = std::min(key.expires, async::Time(rpc::FromProto(message.expires_at_boottime())));
  }
  return key;
}

// Lives on gRPC's loop, kept alive by its pending operation.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(rpc::EventLoop& loop, std::shared_ptr<rpc::LocalChannel> local, async::Callback<News> tell)
      : loop_(loop), local_(std::move(local)), tell_(std::move(tell)) {}

  void Start(const v1::WatchKeyRequest& request) {
    reader_ = v1::KeyService::Stub(local_->channel())
                  .PrepareAsyncWatchKey(&context_, request, loop_.queue());
    reader_->StartCall(
        loop_.Then([self = shared_from_this()](bool ok) { ok ? self->Read() : self->Finish(); }));
  }

  // From any thread, also before Start.
  void Cancel() { context_.TryCancel(); }

 private:
  void Read() {
    reader_->Read(&response_, loop_.Then([this, self = shared_from_this()](bool ok) {
      if (!ok) return Finish();
      tell_(response_.has_key() ? std::optional(TakeKey(*response_.mutable_key())) : std::nullopt);
      Read();
    }));
  }

  void Finish() {
    reader_->Finish(&status_, loop_.Then([this, self = shared_from_this()](bool) {
      tell_(local_->Explain(status_));
    }));
  }

  rpc::EventLoop& loop_;
  std::shared_ptr<rpc::LocalChannel> local_;
  async::Callback<News> tell_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::WatchKeyResponse>> reader_;
  v1::WatchKeyResponse response_;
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
  v1::WatchKeyRequest request;
  request.set_peer(peer);
  request.set_label(source_.label);
  request.set_length(source_.length);

  // The handle owns the listener, so news that is on its way when that is dropped goes unheard.
  const auto listener = std::make_shared<async::Callback<News>>(std::move(heard));
  const auto tell = [&reactor = reactor_, weak = std::weak_ptr(listener)](News news) {
    reactor.Post([weak, shared = std::make_shared<News>(std::move(news))] {
      if (const auto alive = weak.lock()) (*alive)(std::move(*shared));
    });
  };
  const auto stream = std::make_shared<Stream>(transport_->loop, transport_->local, tell);
  transport_->loop.Post([stream, request] { stream->Start(request); });
  return async::OnDrop([stream, listener] { stream->Cancel(); });
}

}  // namespace pqkx::follower
