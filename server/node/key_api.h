// What applications can ask of a node. keys.proto describes each call.
#pragma once

#include "server/node/node.h"

namespace pqkx::server {

// Who is asking.
struct Caller {
  std::string name;  // For the log.
};

// Which key is meant.
struct KeyUse {
  std::string peer;
  std::string label;
  uint32_t length = 0;  // 0 means kDefaultKeyLength.
};

struct CreateOptions {
  async::Duration lifetime{};  // 0 means kDefaultKeyLifetime.
  async::Duration patience{};  // How long the caller will wait.
  bool fresh = false;
};

struct CreatedKey {
  Key key;
  int attempts;
  bool instant = false;
};

// One label's view of a peer's rotating key.
class KeyWatch {
 public:
  KeyWatch(std::shared_ptr<Peer> peer, KeyUse use) : peer_(std::move(peer)), use_(std::move(use)) {}

  // Tells `watcher` of the state now, and then of each change, for as long as it lives.
  void Start(const std::shared_ptr<Watcher>& watcher) const { peer_->Watch(watcher); }

  std::optional<Key> Current() const;

 private:
  std::shared_ptr<Peer> peer_;
  KeyUse use_;
};

// A callback may run before its call returns.
class KeyApi {
 public:
  explicit KeyApi(Node& node) : node_(node) {}

  // Dropping the handle drops the work.
  [[nodiscard]] async::Handle Create(const Caller& caller, const KeyUse& use,
                                     const CreateOptions& options,
                                     const async::Callback<Result<CreatedKey>>& done);

  void Claim(const Caller& caller, const KeyUse& use, std::string_view key_id,
             std::string_view request_id, const async::Callback<Result<Key>>& done);

  Result<KeyWatch> Watch(const Caller& caller, KeyUse use);

 private:
  Result<async::Handle> StartCreate(const Caller& caller, const KeyUse& use,
                                    const CreateOptions& options,
                                    const async::Callback<Result<CreatedKey>>& done);
  Status StartClaim(const Caller& caller, const KeyUse& use, std::string_view key_id,
                    std::string_view request_id, const async::Callback<Result<Key>>& done);
  void Log(const Caller& caller, const KeyUse& use, std::string_view deed,
           const std::optional<KeyId>& id = {}) const;

  Node& node_;
};

}  // namespace pqkx::server
