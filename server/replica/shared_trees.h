#pragma once

#include "server/replica/pair_records.h"
#include "server/replica/tree_sweeper.h"

namespace pqkx::server::replica {

// Each pair's open trees, in etcd. One record has this host's own, with their roots and how many
// leaves are reserved, so the write that gives a tree up also closes its reservations. Each of the
// peer's trees has a record apart, which TreeSweeper takes away.
class SharedTrees {
 public:
  SharedTrees(Cluster& cluster, PairRecords& pairs, TreeSweeper& sweeper)
      : cluster_(cluster), pairs_(pairs), sweeper_(sweeper) {}

  PairTrees Of(const PeerId& peer) const;

  // The record has changed, or whether it can be opened has.
  void Reread(const std::string& name);

  // The ids of their keys would start alike.
  bool HasTreeLike(const std::string& peer, const KeyId& rotation) const;

  Task<Status> Change(PeerId peer, TreeChange change);
  Task<Result<LeafBlock>> Reserve(PeerId peer, TreeName tree, uint32_t count);

 private:
  struct View {
    std::vector<OwnTree> own;
    std::map<std::string, Revision> held;  // When each record was made, by its name.
  };

  // A pair's own record, opened.
  struct Own {
    PairTrees trees;
    std::map<TreeName, TreeRoot> roots;
    std::string proved;
  };

  // Changes `own`, and may add other writes.
  using Plan = std::function<Status(Own& own, Transaction& transaction)>;

  Own ReadOwn(const PeerId& peer, const Record* record) const;
  Result<Write> WriteOwn(const PairRecords::Life& life, const std::string& name, const Own& own);
  Task<Status> Rewrite(const PairRecords::Life& life, const Plan& plan);
  Status Hold(const PairRecords::Life& life, const NewTree& tree, LeaseId lease, Transaction& hold);
  Status End(const PairRecords::Life& life, const TreeEnd& ended, Transaction& end);

  Cluster& cluster_;
  PairRecords& pairs_;
  TreeSweeper& sweeper_;
  std::map<PeerId, View> views_;
};

}  // namespace pqkx::server::replica
