// What applications can ask of a node. keys.proto describes each call.
#pragma once

#include "server/node/key_watch.h"

namespace pqkx::server {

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

// A callback may run before its call returns. Rights are checked when a call starts, and again
// before it is given a key.
class KeyApi {
 public:
  template <typename T>
  using Done = async::Callback<Result<T>>;

  explicit KeyApi(Node& node) : node_(node) {}

  // All of the keys or none. Dropping the handle drops the work.
  [[nodiscard]] async::Handle CreateAll(const Caller& caller, const KeyUse& use, size_t count,
                                        const CreateOptions& options,
                                        Done<std::vector<CreatedKey>> done);
  [[nodiscard]] async::Handle Create(const Caller& caller, const KeyUse& use,
                                     const CreateOptions& options, Done<CreatedKey> done);

  // All of the keys, in the order of their ids, or else none is spent.
  void ClaimAll(const Caller& caller, const KeyUse& use, std::span<const std::string> key_ids,
                std::string_view request_id, Done<std::vector<Key>> done);
  void Claim(const Caller& caller, const KeyUse& use, std::string_view key_id,
             std::string_view request_id, Done<Key> done);

  Result<KeyWatch> Watch(const Caller& caller, const KeyUse& use);

  // For these `use.peer` is a pattern, and empty means all. ListPeers may be given no label.
  Result<FleetWatch> WatchAll(const Caller& caller, KeyUse use);
  Result<std::vector<std::shared_ptr<Peer>>> ListPeers(const Caller& caller, KeyUse use);

 private:
  Result<async::Handle> StartCreate(const Caller& caller, const KeyUse& use, size_t count,
                                    const CreateOptions& options,
                                    const Done<std::vector<CreatedKey>>& done);
  Status StartClaim(const Caller& caller, const KeyUse& use, const Result<std::vector<KeyId>>& ids,
                    std::string_view request_id, const Done<std::vector<Key>>& done);
  Result<KeyWatch> StartWatch(const Caller& caller, const KeyUse& use);
  Result<WatchGrant> GrantWatch(const Caller& caller, const KeyUse& use);

  Status Authorize(const Caller& caller, const KeyUse& use) const;
  Status AuthorizePattern(const Caller& caller, KeyUse& use);
  Result<std::shared_ptr<Peer>> FindPeer(const Caller& caller, const std::string& name);
  void Log(const Caller& caller, const KeyUse& use, std::string_view deed,
           const std::optional<KeyId>& id = {}) const;

  Node& node_;
};

}  // namespace pqkx::server
