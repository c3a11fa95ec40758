// Stands between a replica's peer files and its node.
//
// - A peer that joined has a record in etcd, and a copy in each state folder.
// - The operator's files are each replica's own. Replicas compare them, and report a difference.
// - When a file goes at a running replica, a record of the removal stops every replica from serving
//   that name with that fingerprint. It stands until such a file appears at a running replica.
//   One that is merely mended undoes only the removal that its own damage caused.
#pragma once

#include "pqkx/config/peer_folder.h"
#include "server/node/node.h"
#include "server/replica/cluster.h"
#include "server/store/file_copies.h"

namespace pqkx::server {

class SharedPeers {
 public:
  SharedPeers(replica::Cluster& cluster, Node& node, FileCopies& copies, config::Paths paths);

  void Apply(const config::PeerFolder::Changes& changes);

  // Call it once it has been given the files as they were at the start, and then now and again.
  void Look();

  // Those whose files are here, but that have been removed at another replica.
  const std::set<std::string>& barred() const { return barred_; }

 private:
  struct OnFile {
    bool Outgrows(const config::Peer& earlier) const {
      return served && !joined && !peer.Accepts(earlier.fingerprint);
    }

    config::Peer peer;
    bool joined = false;  // Its file is in the state folder.
    bool served = false;
    bool erased = false;  // By this replica or by damage, so its going is no news.
  };
  struct Joined {
    config::Peer peer;
    bool signature_lasts;
  };

  bool IsDamagedCopy(const OnFile& file) const;
  bool MayHaveFile(const std::string& name) const;
  bool IsByDamage(const std::string& record, const std::string& value) const;
  void Remove(const std::string& record, bool by_damage = false);
  void Restore(const std::string& name, const Fingerprint& fingerprint, bool only_by_damage);
  bool IsRemoved(const config::Peer& peer) const;
  std::optional<Joined> FindJoined(const std::string& name) const;

  void OnRecord(const std::string& name);
  void Serve(OnFile& file, config::PeerFolder::Changes& changes);
  void Withdraw(OnFile& file);
  void FlipInDigest(const OnFile& file);
  void Reconcile(const std::string& name);
  replica::Transaction PlanJoined(const std::string& name) const;

  replica::Cluster& cluster_;
  Node& node_;
  FileCopies& copies_;
  const config::Paths paths_;
  async::Handle following_;
  async::Handle removing_again_;
  bool started_ = false;
  bool listed_ = false;  // The folder has been readable, so `unsound_` is whole.

  std::map<std::string, OnFile> files_;
  std::set<std::string> barred_;
  std::map<std::string, bool> unsound_;  // Files that are left out; true if served until then.
  std::set<std::string> outgrown_;  // The operator's file has dropped the identity that joined.
  std::map<std::string, std::string> unsent_;  // Records of removals, with their values.
  Fingerprint digest_;  // The XOR of the hashes of the operator's peers that are served.
};

}  // namespace pqkx::server
