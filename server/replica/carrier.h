#pragma once

#include "server/node/own_store.h"
#include "server/replica/pair_records.h"
#include "server/replica/tree_sweeper.h"

namespace pqkx::server::replica {

// Moves the keys and trees that a replica held as one daemon into etcd, a peer at a time, and then
// wipes them from its own store, which never gives one out again. Each goes in with a mark that
// outlasts it, so a second try after a crash cannot bring back a key that has been claimed since.
//
// The host's own trees stay behind. It gives them up at the next rotation, with every leaf counted
// as used, so the peer keeps the keys that were made from them.
class Carrier {
 public:
  // With no `own` store there is nothing to carry.
  Carrier(Cluster& cluster, const PairRecords& pairs, TreeSweeper& sweeper, OwnStore* own)
      : cluster_(cluster), pairs_(pairs), sweeper_(sweeper), own_(own) {}

  // As a KeyStore's. A suspended peer's keys stay where they are until it is served again.
  void Know(const config::Peer& peer);
  void Drop(const PeerId& peer);

  void AddProblems(std::vector<std::string>& problems) const;

 private:
  struct Cargo {
    PairRecords::Life life;
    std::string peer;
    Handover held;
    LeaseId lease_of_marks;
  };

  Task<Status> Work();
  Task<Status> Carry(PeerId peer);
  Task<Status> BeginHandover(PeerId peer);
  Task<Status> CarryKeys(const Cargo& cargo, size_t first, size_t end);
  Task<Status> CarryTree(const Cargo& cargo, const Handover::Tree& tree);
  Task<Status> CarryParts(const Cargo& cargo, const Handover::Tree& tree, const Record& planted);
  Result<PairRecords::Draft> NewDraft(const Cargo& cargo, async::Time expires) const;
  Task<Status> Send(const Transaction& transaction);

  Cluster& cluster_;
  const PairRecords& pairs_;
  TreeSweeper& sweeper_;
  OwnStore* const own_;
  std::set<PeerId> due_;
  size_t workers_ = 0;
  std::string last_error_;
};

}  // namespace pqkx::server::replica
