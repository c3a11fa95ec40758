#pragma once

#include "server/node/key_counts.h"
#include "server/replica/claim_count.h"
#include "server/replica/pair_records.h"

namespace pqkx::server::replica {

// One claim of one or more keys. It works out the keys from this replica's copy, and gives them out
// only if one transaction then finds them all unclaimed, and leaves the record of a claim for each.
// That takes the place of a handshake's key, and stands beside the tree of an instant one.
//
// If the peer is suspended meanwhile nobody gets the keys, so it puts them back. A repeated claim
// writes its records anew, so that a key which it gave out at another replica stays spent.
class Claiming {
 public:
  Claiming(Cluster& cluster, const PairRecords& pairs, ClaimCount& count, const PeerId& peer,
           const Claim& claim)
      : cluster_(cluster),
        pairs_(pairs),
        count_(count),
        peer_(peer),
        life_(pairs.LifeOf(peer)),
        claim_(claim) {}

  Task<Result<std::vector<Key>>> Run();

  // The name of its tree's record, for each instant key that Run last tried to spend.
  std::vector<std::string> TreesClaimedFrom() const;

 private:
  struct Item {
    enum class State { kUnknown, kRefused, kRepeated, kStored, kInstant };

    State state = State::kUnknown;
    Key key;
    Missing why = Missing::kNotHeld;  // If it is unknown or refused.
    Record record;                    // The one that the claim writes, as it was found.
    records::Facts facts;
    async::Time repeatable_until;
    std::string tree;
    LeaseId lease = 0;  // Of that tree, unless an earlier release planted it.
  };

  Item Look(const KeyId& id);
  Item Judge(const KeyId& id, const Record& record, Opened opened) const;
  Item Derive(const KeyId& id);
  Item DeriveFrom(const KeyId& id, const Record& tree, bool is_open_kind);
  std::optional<KeyTree> PartFor(const KeyId& id, const Record& tree);
  Error Explain(const Item& missing) const;
  void NoteSealingKey(const Record& record);
  std::optional<Opened> Open(const Record* record);
  const Record* Find(const std::string& name) const;

  Task<Status> Learn();
  Task<Result<bool>> Spend();
  Task<Status> PutBack();
  Result<Write> Reseal(const Item& item) const;
  void Remember(std::vector<Record> records);

  Cluster& cluster_;
  const PairRecords& pairs_;
  ClaimCount& count_;
  const PeerId& peer_;
  const PairRecords::Life life_;
  const Claim& claim_;
  std::string peer_name_;
  std::vector<Item> items_;
  std::map<std::string, Record> read_;  // From etcd itself, so newer than the copy may be.
  Revision spent_at_ = 0;
  bool awaits_sealing_key_ = false;
  bool lacks_sealing_key_ = false;
};

}  // namespace pqkx::server::replica
