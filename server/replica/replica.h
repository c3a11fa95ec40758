#pragma once

#include "server/replica/etcd_registry.h"
#include "server/replica/rotations.h"

namespace pqkx::server::replica {

// The parts that make a node one replica of a host. It lives on the node's executor, and starts at
// the first Cluster::SetIdentities. Call Cluster::Leave before the node is closed.
class Replica {
 public:
  Replica(async::Executor& executor, std::unique_ptr<Etcd> etcd, Monitor& monitor, std::string name,
          Journal& snapshot, const std::function<EtcdRegistry::Unshared()>& unshared,
          OwnStore* own_store = nullptr)
      : etcd_(std::move(etcd)),
        cluster_(executor, *etcd_, monitor, std::move(name), own_store),
        registry_(cluster_, snapshot, unshared),
        store_(cluster_, own_store) {}

  Cluster& cluster() { return cluster_; }
  EtcdRegistry& registry() { return registry_; }

  // For the node's Environment.
  EtcdStore& store() { return store_; }
  const EtcdStore& store() const { return store_; }
  Replicas& replicas() { return rotations_; }

  // Before the node has peers.
  void Serve(Node& node) { rotations_.Serve(node); }

 private:
  const std::unique_ptr<Etcd> etcd_;
  Cluster cluster_;
  EtcdRegistry registry_;
  EtcdStore store_;
  Rotations rotations_{cluster_, store_};
};

}  // namespace pqkx::server::replica
