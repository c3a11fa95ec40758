#pragma once

#include <deque>

#include "server/replica/cluster.h"

namespace pqkx::server::replica {

// Takes an ended tree out of etcd once it has expired, or all its used leaves are claimed. It does
// so by revoking the tree's lease, which the records of its claims share. So they go in one step,
// and a claim that comes late fails.
//
// The replica that starts the rotations sweeps, and each also looks after the trees that it has
// claimed from, since the others do not hear of claims.
class TreeSweeper {
 public:
  explicit TreeSweeper(Cluster& cluster);

  void ClaimedFrom(const std::string& tree);

  // After each try to plant a tree under a lease of its own. A write that seemed to fail may yet
  // land, so this waits until that is known.
  void RevokeUnlessPlanted(std::string tree, LeaseId lease);

 private:
  struct Tree {
    LeaseId lease = 0;
    async::Time goes = async::kNever;
    std::optional<uint32_t> used;  // Once it has ended.
    bool counted = false;          // Its claims, since the last news of it.
    bool claimed_here = false;
    async::Time used_up_goes = async::kNever;  // If its claims are still all there by then.
  };
  struct Planting {
    std::string tree;
    LeaseId lease;
    std::function<bool()> has_settled;
  };

  void OnRecord(const std::string& name);
  void Start();
  Task<Status> Run();
  void FindFailedPlantings();
  Task<Status> Sweep(const std::string& name);
  Task<Status> Remove(const std::string& name, LeaseId lease);
  Task<Status> Revoke(LeaseId lease);

  Cluster& cluster_;
  const async::Handle following_;
  std::map<std::string, Tree> trees_;
  std::deque<Planting> plantings_;
  std::set<LeaseId> orphans_;  // Their trees were never planted, or deleted without their claims.
  bool running_ = false;
};

}  // namespace pqkx::server::replica
