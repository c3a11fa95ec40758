// All that --etcd adds to a daemon. server/etcd has it, and a build may leave that out.
#pragma once

#include "common/config/file_follower.h"
#include "server/node/node.h"
#include "server/node/registry.h"

namespace pqkx::server {

class OwnStore;
class Loop;

// It lives on the node's executor.
class Replication {
 public:
  virtual ~Replication() = default;

  virtual KeyStore& store() = 0;
  virtual Replicas& replicas() = 0;
  virtual Registry& registry() = 0;

  // Before the node has peers. `on_state_lost` is called if the state folder has to be made anew.
  virtual void Serve(Node& node, config::FileFollower& follower, async::Job on_state_lost) = 0;

  // The first is the one in use. The first call starts the replica.
  virtual void SetIdentities(const std::vector<Identity>& identities) = 0;

  // An error is no reason to stop, since etcd may be starting too.
  virtual void AwaitStart(async::Callback<Status> done) = 0;

  // Until the other replicas know which files this one serves.
  virtual void Flush(async::Callback<Status> done) = 0;

  // For `pqkx replica restore`.
  virtual void Restore(async::Callback<Result<bool>> done) = 0;

  // Before the node is closed and the workers stop.
  virtual void Leave(async::Job done) = 0;

  virtual void Describe(client::DaemonStatus& status) const = 0;
};

// One daemon does not start while this file is there. A replica deletes it only if it is the last
// to stop, and etcd has no key left.
inline std::filesystem::path MarkOfKeysInEtcd(const config::Paths& paths) {
  return paths.state() / "keys-in-etcd";
}

// `address` is where this replica listens, for its name. `own_store` is null unless it lasts.
Result<std::unique_ptr<Replication>> OpenReplica(Loop& loop, Workers& workers, Monitor& monitor,
                                                 const config::Paths& paths,
                                                 const config::EtcdUrls& etcd,
                                                 const std::string& address, OwnStore* own_store);

}  // namespace pqkx::server
