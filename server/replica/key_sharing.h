// How every replica comes to hold the same sealing keys.
//
// - The oldest replica makes a key when there is none, and then on a schedule.
// - A replica that lacks one asks with a fresh X-Wing key. Any holder encapsulates to that.
// - A key is used once every replica holds it, and wiped once no record needs it.
//
// Keys are only ever merged, so a replica that was cut off while all the others restarted brings
// its records back to life.
#pragma once

#include <set>

#include "server/replica/key_ring.h"
#include "server/replica/mac.h"
#include "server/replica/outbox.h"

namespace pqkx::server::replica {

struct Member {
  Revision joined;
  records::Member said;
};
using Members = std::map<LeaseId, Member>;  // This replica too, once etcd has its record.

class KeySharing {
 public:
  static constexpr std::chrono::minutes kKeyServesFor{10};

  KeySharing(const async::Executor& executor, Ledger& ledger, Outbox& outbox, const Mac& mac,
             KeyRing& ring)
      : executor_(executor), ledger_(ledger), outbox_(outbox), mac_(mac), ring_(ring) {}

  // For each new record of a member, as it arrives.
  void Hear(const records::Member& said);

  // Does what is due. True if Describe has news for the others.
  bool Update(const Members& members, bool is_oldest);
  void Describe(records::Member& said) const;

  // It can open all that any replica can, and can seal.
  bool complete() const { return ring_.current && wanted_.empty(); }

  // Some replica can open the record, but this one cannot yet.
  bool Awaits(const Record& record) const { return wanted_.contains(KeyRing::IdOf(record)); }

  void WipeAll();

 private:
  struct Request {
    KeyPair pair;
    async::Time made;
  };

  async::Time Made(const records::Member::HeldKey& held) const;
  void KeepOnlyNeeded(std::map<SealingId, async::Time>& keys) const;
  bool TakeGrants();
  bool Ask(const Members& members);
  void Answer(LeaseId lease, const records::Member& asker);
  bool MakeKeyIfDue();
  bool WipeUnneeded();
  void ChooseCurrent(const Members& members);
  const SealingKey* Newest() const;

  const async::Executor& executor_;
  Ledger& ledger_;
  Outbox& outbox_;
  const Mac& mac_;
  KeyRing& ring_;

  std::set<SealingId> wanted_;
  std::optional<Request> request_;
  std::map<LeaseId, std::string> answered_;  // The public key of each one's last request.
  async::Time next_sweep_ = async::Time::min();
};

}  // namespace pqkx::server::replica
