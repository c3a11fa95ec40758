#pragma once

#include <atomic>

#include "server/replica/rotations.h"
#include "server/store/shared_peers.h"
#include "server/store/shared_registrar.h"

namespace pqkx::server {

// All that --etcd adds to a daemon. It lives on the node's executor.
class Replication {
 public:
  // `address` is where this replica listens, for its name.
  Replication(async::Executor& executor, std::unique_ptr<replica::Etcd> etcd, Monitor& monitor,
              config::Paths paths, const std::string& address);

  // For the node's Environment.
  KeyStore& store() { return store_; }
  Replicas& replicas() { return rotations_; }

  // Before the node has peers. `reload` is called when the identity's file has been switched.
  void Serve(Node& node, async::Job reload);

  // In place of Node::ChangePeers.
  void ChangePeers(const config::PeerFolder::Changes& changes);

  // Looks at the files, and reports once every replica acts on what was changed in them.
  void Share(async::Callback<Status> done);

  // An error is no reason to stop, since etcd may be starting too.
  void AwaitStart(async::Callback<Status> done);

  // Before the node is closed, so that its keys stay for the other replicas.
  void Leave(async::Job done);

  void Describe(client::DaemonStatus& status) const;

  // Any thread may ask.
  bool serving() const { return serving_; }

 private:
  struct Files {
    Files(replica::Cluster& cluster, Node& node, const config::Paths& paths);

    FileCopies copies;
    SharedPeers peers;
    SharedInvitations invitations;
    SharedRegistrar registrar;
  };

  bool CheckFolderIsThere();
  void LookAtFiles();
  void Stop(const Error& why, async::Job done);

  const config::Paths paths_;
  const std::unique_ptr<replica::Etcd> etcd_;
  replica::Cluster cluster_;
  replica::EtcdStore store_{cluster_};
  replica::Rotations rotations_{cluster_, store_};

  Node* node_ = nullptr;
  async::Job reload_;
  std::optional<Files> files_;
  async::Timer timer_{cluster_.executor};
  async::Handle following_;
  std::atomic<bool> serving_ = false;
  bool stopped_ = false;
};

}  // namespace pqkx::server
