// What KeyWatch and FleetWatch are made of.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "common/rpc/event_loop.h"
#include "common/rpc/local_channel.h"
#include "old_daemon.h"
#include "pqkx/client/local_client.h"
#include "pqkx/v1/keys.grpc.pb.h"
#include "take_key.h"

namespace pqkx::client {

// The newest state of each peer that the application has not yet seen. It times each key's expiry,
// so a daemon that hangs cannot keep a key alive.
class UnseenKeys {
 public:
  explicit UnseenKeys(async::Executor& executor) : executor_(executor) {}

  void Hear(v1::WatchKeyResponse& response) {
    Set("", response.has_key() ? response.mutable_key() : nullptr);
    is_first_ = false;
  }

  void Hear(v1::WatchKeysResponse& response) {
    for (v1::PeerKey& change : *response.mutable_changes()) {
      if (change.removed()) {
        peers_.erase(change.peer());
        unseen_.erase(change.peer());
        removed_.insert(change.peer());
      } else {
        Set(change.peer(), change.has_key() ? change.mutable_key() : nullptr);
      }
    }
    is_first_ &= response.more();
  }

  // The first state counts as news even if it has no peer, but only once it is whole.
  bool has_news() const {
    return !is_first_ && (!was_taken_ || !unseen_.empty() || !removed_.empty());
  }

  bool has_keys() const {
    return std::ranges::any_of(peers_, [](const auto& peer) { return !peer.second.known_keyless; });
  }

  // Removals come first and alone, or a new host's key under an old name would pass for a rotation.
  std::vector<PeerKey> Take() {
    std::vector<PeerKey> changes;
    if (!std::exchange(was_taken_, true)) removed_.clear();
    for (const std::string& name : std::exchange(removed_, {})) {
      changes.push_back({.peer = name, .removed = true});
    }
    if (!changes.empty()) return changes;
    for (auto& [name, change] : std::exchange(unseen_, {})) {
      if (change.key) {
        change.key->expires_in =
            std::max(peers_.at(name).expires - executor_.Now(), async::Duration());
      }
      changes.push_back(std::move(change));
    }
    return changes;
  }

 private:
  struct Peer {
    explicit Peer(async::Executor& executor) : expiry(executor) {}

    bool known_keyless = false;
    async::Time expires;  // Of the newest key.
    async::Timer expiry;
  };

  void Set(const std::string& name, v1::Key* key) {
    Peer& peer = peers_.try_emplace(name, executor_).first->second;
    if (std::exchange(peer.known_keyless, key == nullptr) && key == nullptr) return;
    PeerKey& change = unseen_[name] = {.peer = name};
    if (key == nullptr) return peer.expiry.Cancel();
    change.key = TakeKey(*key);
    peer.expires = async::After(executor_.Now(), change.key->expires_in);
    peer.expiry.Set(peer.expires, [this, name] { Set(name, nullptr); });
  }

  async::Executor& executor_;
  std::map<std::string, Peer> peers_;
  std::map<std::string, PeerKey> unseen_;
  std::set<std::string> removed_;
  bool is_first_ = true;
  bool was_taken_ = false;
};

// A stream of keys that is read on the application's own thread.
template <typename Response>
class Watch {
 public:
  ~Watch() { Cancel(); }

  // `prepare` is the stub's PrepareAsync method.
  void Start(const Result<std::shared_ptr<rpc::LocalChannel>>& connected, auto prepare,
             const auto& request) {
    if (!connected) {
      end_ = connected.error();
      return;
    }
    local_ = *connected;
    reader_ = (v1::KeyService::Stub(local_->channel()).*prepare)(&context_, request, loop_.queue());
    reader_->StartCall(loop_.Then([this](bool ok) { ok ? Read() : Finish(); }));
  }

  Result<std::vector<PeerKey>> Next() {
    async::Timer alarm(loop_);
    while (!unseen_.has_news() && !end_) {
      if (unseen_.has_keys()) alarm.Set(loop_.Now() + kLongestSleep, [] {});
      loop_.RunOne();
    }
    loop_.Poll();  // Newer states may be waiting in HTTP/2's buffers.
    if (cancelled_) return Error(Reason::kCancelled, "the watch was cancelled");
    if (!unseen_.has_news()) return *end_;
    return unseen_.Take();
  }

  void Cancel() {
    cancelled_ = true;
    context_.TryCancel();
  }

 private:
  // gRPC's sleep stands still while the machine is suspended, so the clock is read this often.
  static constexpr std::chrono::seconds kLongestSleep{1};

  void Read() {
    reader_->Read(&response_, loop_.Then([this](bool ok) {
      if (!ok || cancelled_) return Finish();  // Once cancelled, `unseen_` may be gone.
      if (const Status usable = RefuseOldDaemon(response_); !usable) {
        end_ = usable.error();
        return;
      }
      unseen_.Hear(response_);
      Read();
    }));
  }

  void Finish() {
    reader_->Finish(&status_, loop_.Then([this](bool) { end_ = local_->Explain(status_); }));
  }

  std::shared_ptr<rpc::LocalChannel> local_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<Response>> reader_;
  Response response_;
  grpc::Status status_;
  std::optional<Error> end_;
  std::atomic<bool> cancelled_ = false;
  rpc::EventLoop loop_;  // After those, so that its destructor's handlers find them alive.
  UnseenKeys unseen_{loop_};
};

}  // namespace pqkx::client
