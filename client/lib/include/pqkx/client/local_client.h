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

  Result<DaemonStatus> GetStatus() const;

  // Makes the daemon read its files again.
  Status Reload() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::client
