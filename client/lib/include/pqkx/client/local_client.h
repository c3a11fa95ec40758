// How an application gets keys from the daemon on its own host.
//
//   LocalClient client("/run/pqkx/api.sock");
//   Key key = client.CreateKey("bob", "backup").value().key;      // On one host.
//   Key same = client.ClaimKey("alice", "backup", id).value();    // On the other, given key.id.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pqkx/client/batch.h"
#include "pqkx/client/daemon_status.h"
#include "pqkx/keys.h"

namespace pqkx::client {

struct Key {
  std::string id;  // Public, and the same on both hosts.
  SecretBytes secret;
  std::chrono::nanoseconds expires_in{};
};

struct CreatedKey {
  Key key;
  int attempts = 0;
  bool instant = false;  // It came from the last rotation, with no handshake.
};

struct CreateKeyOptions {
  uint32_t length = kDefaultKeyLength;
  std::chrono::seconds lifetime = kDefaultKeyLifetime;  // How long the peer keeps it unclaimed.
  bool fresh = false;  // Insist on a handshake of its own, though the pair has instant keys.
};

struct PeerInfo {
  std::string name;
  std::string fingerprint;
  bool can_create = false;  // This host has an endpoint for it, or instant keys.
  bool has_rotating_key = false;
};

struct PeerKey {
  std::string peer;
  std::optional<Key> key;  // None while no key is in force.
  bool removed = false;    // It is no longer a peer.
};

// A subscription to a rotating key.
class KeyWatch {
 public:
  KeyWatch(KeyWatch&&) noexcept;
  KeyWatch& operator=(KeyWatch&&) noexcept;
  ~KeyWatch();

  // The first call gives the state now; each later one waits for a change, and skips those that
  // are already outdated. No key means that none is in force. An error ends the watch: stop using
  // the last key, and start another watch. The daemon is heard only inside this call, which also
  // times the key's expiry, so call it again at once. `expires_in` counts from the return.
  Result<std::optional<Key>> Next();

  // Makes Next fail with kCancelled. Any thread may call it.
  void Cancel();

 private:
  friend class LocalClient;
  struct Impl;
  explicit KeyWatch(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// As KeyWatch, for many peers on one stream, as they come and go.
class FleetWatch {
 public:
  FleetWatch(FleetWatch&&) noexcept;
  FleetWatch& operator=(FleetWatch&&) noexcept;
  ~FleetWatch();

  // The first call gives every peer, of which there may be none; each later one waits, and gives
  // those that have changed. After an error, stop using every key.
  Result<std::vector<PeerKey>> Next();

  void Cancel();

 private:
  friend class LocalClient;
  struct Impl;
  explicit FleetWatch(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// Any thread may call any function. While no daemon listens, calls fail with kUnavailable; they
// work again as soon as one does.
class LocalClient {
 public:
  // `timeout` bounds each call, except a watch.
  explicit LocalClient(const std::filesystem::path& socket,
                       std::chrono::nanoseconds timeout = std::chrono::seconds(30));
  LocalClient(LocalClient&&) noexcept;
  LocalClient& operator=(LocalClient&&) noexcept;
  ~LocalClient();

  // Returns once the peer can claim the key.
  Result<CreatedKey> CreateKey(std::string_view peer, std::string_view label,
                               const CreateKeyOptions& options = {}) const;

  // A key can be claimed once. Repeating a claim with the same non-empty `request_id` gets the
  // same key for 30 seconds.
  Result<Key> ClaimKey(std::string_view peer, std::string_view label, std::string_view key_id,
                       std::string_view request_id = {}) const;

  // Errors show at the first Next. The watch may outlive this client.
  KeyWatch WatchKey(std::string_view peer, std::string_view label,
                    uint32_t length = kDefaultKeyLength) const;

  // Up to kLargestBatch keys, all or none. A claim that fails leaves every key in place.
  Result<std::vector<CreatedKey>> CreateKeys(std::string_view peer, std::string_view label,
                                             size_t count,
                                             const CreateKeyOptions& options = {}) const;
  Result<std::vector<Key>> ClaimKeys(std::string_view peer, std::string_view label,
                                     const std::vector<std::string>& key_ids,
                                     std::string_view request_id = {}) const;

  // These cover the peers that the caller may see and whose names match `peers`, in which each *
  // stands for any text. With a label, ListPeers is refused unless the caller may use that.
  FleetWatch WatchKeys(std::string_view label, std::string_view peers = "*",
                       uint32_t length = kDefaultKeyLength) const;
  Result<std::vector<PeerInfo>> ListPeers(std::string_view peers = "*",
                                          std::string_view label = {}) const;

  // These two are not served on an application's own socket.
  Result<DaemonStatus> GetStatus() const;

  // Makes the daemon read its files again.
  Status Reload() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::client
