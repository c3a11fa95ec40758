#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/rpc/initiator.h"
#include "pqkx/config/peers.h"
#include "pqkx/config/settings.h"
#include "pqkx/rotation.h"
#include "server/limits/scheduler.h"
#include "server/limits/stream_table.h"
#include "server/metrics.h"
#include "server/peers/key_store.h"

namespace pqkx::server {

// A stream that follows a peer's rotating key.
class Watcher : public Stream {
 public:
  virtual void Changed() = 0;
};

// All that this host holds for one configured peer. It lives on the event loop, in a shared_ptr.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  struct Context {
    rpc::EventLoop& loop;
    const Identity& identity;
    const config::Limits& limits;
    Scheduler& scheduler;
    Metrics& metrics;
  };
  using Done = std::function<void(client::HandshakeReport)>;

  Peer(const Context& context, const Fingerprint& fingerprint);

  // The first settings, or new ones with the same fingerprint. Keys are kept.
  void Configure(const config::Peer& config);

  // Wipes every key, stops every handshake, and ends the watchers with `why`.
  void Close(const Error& why);

  // Asks the peer to keep a key. It must have an endpoint.
  void CreateKey(const KeyRequest& request, Clock::duration timeout, Done done);

  // Honours the request that this peer sent on `stream`, in a handshake answered at `answered`.
  Status Accept(const KeyRequest& request, SessionSecret secret, Time answered,
                const std::shared_ptr<Stream>& stream);

  // A stream on which Accept took a rotation has ended.
  void StreamEnded(const Stream& stream);

  Result<ClaimedKey> Claim(const KeyId& id, std::string_view label, std::string_view request_id);

  void Watch(const std::shared_ptr<Watcher>& watcher);

  // Null if no rotating key is in force.
  const Rotation::InForce* rotating_key() const;

  const config::Peer& config() const { return config_; }
  const Kem& kem() const { return *kem_; }
  size_t stored_keys() const { return keys_.unclaimed(); }
  Role role() const;
  const std::string& last_error() const;

 private:
  std::unique_ptr<rpc::Initiator> NewInitiator(rpc::Initiator::Options options);
  void Handshake(rpc::Initiator& initiator, const KeyRequest& request, Clock::duration timeout,
                 Done done);
  void Rotate(const KeyRequest& request);
  void KeyChanged();

  // Does whatever is due, and sets the timer. Follows every change.
  void Advance();

  Context context_;
  config::Peer config_;
  const Kem* kem_ = nullptr;
  bool closed_ = false;
  rpc::Timer timer_;

  KeyStore keys_;
  std::unique_ptr<rpc::Initiator> key_initiator_;
  std::string last_error_;

  // Rotation has a connection of its own, so that it never waits behind an application's keys.
  Rotation rotation_;
  std::unique_ptr<rpc::Initiator> rotation_initiator_;
  std::weak_ptr<Stream> rotation_stream_;  // The one on which the peer last rotated.
  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace pqkx::server
