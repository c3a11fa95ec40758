#include "server/replica/etcd_store.h"

#include "server/replica/claiming.h"

namespace pqkx::server::replica {

EtcdStore::EtcdStore(Cluster& cluster)
    : cluster_(cluster), following_(cluster.ledger.changes().Add([this](const std::string& name) {
        if (kKeys.Has(name) || kTrees.Has(name)) Recount(name);
      })) {}

void EtcdStore::Know(const config::Peer& peer) {
  if (!pairs_.Know(peer)) return;
  for (const Folder& folder : {kKeys, kTrees}) {
    for (const Record& record : cluster_.ledger.Under(folder.Of(peer.name))) Recount(record.name);
  }
  newly_known_.Tell(peer.name);
}

void EtcdStore::Put(const PeerId& peer, std::string label, Key key, Quota quota,
                    async::Callback<Status> done) {
  cluster_.tasks.Start(PutKey(peer, std::move(label), std::move(key), std::move(quota)),
                       std::move(done));
}

void EtcdStore::Plant(const PeerId& peer, PlantedTree tree, Quota quota,
                      async::Callback<Status> done) {
  cluster_.tasks.Start(PlantTree(peer, std::move(tree), std::move(quota)), std::move(done));
}

void EtcdStore::Take(const PeerId& peer, Claim claim,
                     async::Callback<Result<std::vector<Key>>> done) {
  cluster_.tasks.Start(TakeKeys(peer, std::move(claim)), std::move(done));
}

void EtcdStore::Drop(const PeerId& peer) {
  pairs_.Delete(peer);
  Forget(peer);
}

void EtcdStore::Forget(const PeerId& peer) {
  if (pairs_.NameOf(peer) == nullptr) return;
  const std::string name = *pairs_.NameOf(peer);
  pairs_.Forget(peer);
  for (const Folder& folder : {kKeys, kTrees}) {
    for (const Record& record : cluster_.ledger.Under(folder.Of(name))) Uncount(record.name);
  }
  if (CountTrees(peer).held == 0) trees_.erase(peer);
}

KeyStore::TreeCounts EtcdStore::CountTrees(const PeerId& peer) const {
  const auto found = trees_.find(peer);
  return found == trees_.end() ? TreeCounts() : found->second.counts;
}

Task<Status> EtcdStore::PutKey(PeerId peer, std::string label, Key key, Quota quota) {
  const PairRecords::Life life = pairs_.LifeOf(peer);
  const Result<LeaseId> lease = co_await cluster_.leases.Covering(key.expires);
  if (!lease) co_return lease.error();
  Result<PairRecords::Draft> draft = pairs_.NewDraft(life, key.expires);
  if (!draft) co_return draft.error();
  UncountExpired();
  PQKX_CO_TRY(counts_.CheckRoom(peer, label, quota, trees_held_ - CountTrees(peer).held));
  const std::string name = kKeys.Of(*pairs_.NameOf(peer), key.id.ToHex());
  const Error twice(Reason::kAlreadyExists, "key ", key.id.ToHex(), " is stored already");
  if (held_.contains(name)) co_return twice;

  const std::optional<std::string> app = KeyCounts::AppOf(quota.share);
  draft->facts.set_proved(std::string(AsText(life.proved.bytes)));
  draft->facts.set_label(label);
  if (app) draft->facts.set_app(*app);
  Transaction put;
  put.conditions.push_back(Condition::Absent(name));
  put.writes.push_back({name, draft->Seal(name, key.secret.Expose()), *lease});
  Count(name, {{peer, label, app}, key.expires});  // So that keys in flight count too.
  const Result<Outcome> outcome = co_await cluster_.ledger.Commit(put);
  if (!cluster_.ledger.Find(name)) Uncount(name);
  if (!outcome) co_return outcome.error();
  co_return outcome->succeeded ? Status() : twice;
}

Task<Status> EtcdStore::PlantTree(PeerId peer, PlantedTree tree, Quota quota) {
  const PairRecords::Life life = pairs_.LifeOf(peer);
  Transaction plant;
  PQKX_CO_TRY(co_await AddTree(life, tree, quota, plant));
  const Result<Outcome> outcome = co_await cluster_.ledger.Commit(plant);
  co_return outcome ? Status() : outcome.error();
}

Task<Status> EtcdStore::AddTree(const PairRecords::Life& life, const PlantedTree& tree,
                                const Quota& quota, Transaction& transaction) {
  constexpr size_t kMostDroppedAtOnce = 8;
  const PeerId& peer = life.peer;
  const Result<LeaseId> lease = co_await cluster_.leases.Covering(tree.expires);
  if (!lease) co_return lease.error();
  Result<PairRecords::Draft> draft = pairs_.NewDraft(life, tree.expires);
  if (!draft) co_return draft.error();
  draft->facts.set_proved(std::string(AsText(life.proved.bytes)));
  const std::string name = kTrees.Of(*pairs_.NameOf(peer), tree.root.rotation.ToHex());
  transaction.writes.push_back({name, draft->Seal(name, tree.root.secret.Expose()), *lease});

  UncountExpired();
  Trees& own = trees_[peer];
  for (size_t dropped = 0; const auto& [expires, oldest] : own.by_expiry) {
    if (dropped == kMostDroppedAtOnce ||
        !TreesExceed(quota, own.counts.held + Unclaimed(peer) + 1 - dropped,
                     trees_held_ + counts_.total() + 1 - dropped, trees_.size())) {
      break;
    }
    transaction.writes.push_back({oldest});
    ++dropped;
    ++own.counts.dropped;
  }
  co_return Status();
}

Task<Result<std::vector<Key>>> EtcdStore::TakeKeys(PeerId peer, Claim claim) {
  Claiming claiming(cluster_, pairs_, peer, claim);
  Result<std::vector<Key>> keys = co_await claiming.Run();
  if (keys && claiming.instant_keys() > 0) trees_[peer].counts.claimed += claiming.instant_keys();
  co_return keys;
}

void EtcdStore::Recount(const std::string& name) {
  Uncount(name);
  const PeerId peer = PeerIdOf((kKeys.Has(name) ? kKeys : kTrees).Owner(name));
  const std::optional<Opened> opened = pairs_.Open(peer, cluster_.ledger.Find(name));
  if (!opened || opened->secret.empty()) return;
  pairs_.AddFingerprints(peer, name, *opened);
  const records::Facts& facts = opened->facts;
  Count(name, {{peer, facts.label(), facts.has_app() ? std::optional(facts.app()) : std::nullopt,
                facts.claimed()},
               facts.claimed() ? opened->TimeAt(facts.repeatable_until()) : opened->expires()});
}

void EtcdStore::Count(const std::string& name, const Held& held) {
  held_.emplace(name, held);
  by_expiry_.emplace(held.until, name);
  if (kTrees.Has(name)) {
    Trees& own = trees_[held.counted.peer];
    own.by_expiry.emplace(held.until, name);
    ++own.counts.held;
    ++trees_held_;
  } else {
    counts_.Add(held.counted);
  }
  UncountExpired();
}

void EtcdStore::Uncount(std::string name) {
  const auto entry = held_.extract(name);
  if (!entry) return;
  const Held& held = entry.mapped();
  const std::pair by_expiry(held.until, std::move(name));
  by_expiry_.erase(by_expiry);
  if (!kTrees.Has(by_expiry.second)) return counts_.Remove(held.counted);
  Trees& own = trees_.at(held.counted.peer);
  own.by_expiry.erase(by_expiry);
  --own.counts.held;
  --trees_held_;
}

// Also sets the timer for the next.
void EtcdStore::UncountExpired() {
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= cluster_.Now()) {
    Uncount(by_expiry_.begin()->second);
  }
  if (by_expiry_.empty()) return timer_.Cancel();
  timer_.Set(by_expiry_.begin()->first, [this] { UncountExpired(); });
}

}  // namespace pqkx::server::replica
