#pragma once

#include "server/node/key_counts.h"
#include "server/replica/carrier.h"
#include "server/replica/claim_count.h"
#include "server/replica/shared_trees.h"
#include "server/replica/tree_sweeper.h"

namespace pqkx::server::replica {

// Keeps keys in etcd, sealed, for any replica to give out. Limits are judged by this replica's
// copy, so replicas that write at the same moment can pass one by what they have in flight.
class EtcdStore final : public KeyStore {
 public:
  // `own` is this replica's own store, if that lasts.
  explicit EtcdStore(Cluster& cluster, OwnStore* own = nullptr);

  bool lasts() const override { return cluster_.lasts(); }
  Status CheckHealth() const override { return cluster_.disk_health(); }
  void Know(const config::Peer& peer) override;
  void Proved(const PeerId& peer, const Fingerprint& identity) override {
    pairs_.Proved(peer, identity);
  }
  void Put(const PeerId& peer, std::string label, Key key, Quota quota,
           async::Callback<Status> done) override;
  Status CheckRoomForTree(const PeerId& peer, const Quota& quota) override;
  void Plant(const PeerId& peer, PlantedTree tree, Quota quota,
             async::Callback<Status> done) override;
  PairTrees OpenTrees(const PeerId& peer) const override { return open_trees_.Of(peer); }
  void ChangeTrees(const PeerId& peer, TreeChange change, Quota quota,
                   async::Callback<Status> done) override;
  void Reserve(const PeerId& peer, const TreeName& tree, uint32_t count,
               async::Callback<Result<LeafBlock>> done) override;
  void Take(const PeerId& peer, Claim claim,
            async::Callback<Result<std::vector<Key>>> done) override;
  void Suspend(const PeerId& peer) override { pairs_.Suspend(peer); }
  void Drop(const PeerId& peer) override;
  void Forget(const PeerId& peer) override;
  size_t Unclaimed(const PeerId& peer) const override { return counts_.Unclaimed(peer); }
  TreeCounts CountTrees(const PeerId& peer) const override;

  // Plants a tree as part of another transaction. Arguments must outlive the task.
  Task<Status> AddTree(const PairRecords::Life& life, const PlantedTree& tree, const Quota& quota,
                       Transaction& transaction);

  const PairRecords& pairs() const { return pairs_; }

  ClaimCount& claims() { return claims_; }

  // No key of any peer can be waiting in etcd.
  bool IsEmpty() const;

  // The limits that have lately refused a tree or a claim, and keys that are not yet in etcd.
  void AddProblems(std::vector<std::string>& problems) const;

  // Told the name of a peer whose records may have become readable.
  Subscribers& newly_known() { return newly_known_; }

 private:
  struct Held {
    KeyCounts::Counted counted;
    async::Time until;
  };

  Task<Status> PutKey(PeerId peer, std::string label, Key key, Quota quota);
  Task<Status> PlantTree(PeerId peer, PlantedTree tree, Quota quota);
  Task<Result<std::vector<Key>>> TakeKeys(PeerId peer, Claim claim);

  void RecountAll(const std::string& peer_name);
  void Recount(const std::string& name);
  void Count(const std::string& name, const Held& held);
  void Uncount(std::string name);
  void UncountExpired();

  Cluster& cluster_;
  PairRecords pairs_{cluster_};
  TreeSweeper sweeper_{cluster_};
  SharedTrees open_trees_{cluster_, pairs_, sweeper_};
  Carrier carrier_;
  ClaimCount claims_{cluster_};
  async::Handle following_;
  Subscribers newly_known_;

  std::map<std::string, Held> held_;  // By the names of their records.
  std::set<std::pair<async::Time, std::string>> by_expiry_;
  async::Timer timer_{cluster_.executor};
  KeyCounts counts_;
  std::map<PeerId, TreeCounts> trees_;
  size_t trees_held_ = 0;
  std::string tree_refusal_;
  async::Time tree_refusal_shown_until_ = async::Time::min();
};

}  // namespace pqkx::server::replica
