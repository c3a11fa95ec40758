#include "server/replica/etcd_store.h"

#include "server/replica/claiming.h"

namespace pqkx::server::replica {

EtcdStore::EtcdStore(Cluster& cluster, OwnStore* own)
    : cluster_(cluster),
      carrier_(cluster, pairs_, sweeper_, own),
      following_(cluster.ledger.changes().Add(std::bind_front(&EtcdStore::Recount, this))) {}

void EtcdStore::Know(const config::Peer& peer) {
  const bool is_news = pairs_.Know(peer);
  carrier_.Know(peer);
  if (!is_news) return;
  RecountAll(peer.name);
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

void EtcdStore::ChangeTrees(const PeerId& peer, TreeChange change, Quota quota,
                            async::Callback<Status> done) {
  if (change.hold && !CheckRoomForTree(peer, quota)) change.hold.reset();
  cluster_.tasks.Start(open_trees_.Change(peer, std::move(change)), std::move(done));
}

void EtcdStore::Reserve(const PeerId& peer, const TreeName& tree, uint32_t count,
                        async::Callback<Result<LeafBlock>> done) {
  cluster_.tasks.Start(open_trees_.Reserve(peer, tree, count), std::move(done));
}

void EtcdStore::Take(const PeerId& peer, Claim claim,
                     async::Callback<Result<std::vector<Key>>> done) {
  cluster_.tasks.Start(TakeKeys(peer, std::move(claim)), std::move(done));
}

void EtcdStore::Drop(const PeerId& peer) {
  carrier_.Drop(peer);
  pairs_.Delete(peer);
  Forget(peer);
}

void EtcdStore::Forget(const PeerId& peer) {
  if (pairs_.NameOf(peer) == nullptr) return;
  const std::string name = *pairs_.NameOf(peer);
  pairs_.Forget(peer);
  RecountAll(name);
  if (CountTrees(peer).held == 0) trees_.erase(peer);
}

KeyStore::TreeCounts EtcdStore::CountTrees(const PeerId& peer) const {
  const auto found = trees_.find(peer);
  return found == trees_.end() ? TreeCounts() : found->second;
}

bool EtcdStore::IsEmpty() const {
  return std::ranges::all_of(std::array{kKeys, kTrees, kOpenTrees}, [this](const Folder& folder) {
    return cluster_.ledger.Under(folder / "").empty();
  });
}

void EtcdStore::AddProblems(std::vector<std::string>& problems) const {
  carrier_.AddProblems(problems);
  if (cluster_.Now() < tree_refusal_shown_until_) problems.push_back(tree_refusal_);
  if (!claims_.health()) problems.push_back(claims_.health().error().message());
}

Task<Status> EtcdStore::PutKey(PeerId peer, std::string label, Key key, Quota quota) {
  const PairRecords::Life life = pairs_.LifeOf(peer);
  const Result<LeaseId> lease = co_await cluster_.leases.Covering(key.expires);
  if (!lease) co_return lease.error();
  Result<PairRecords::Draft> draft = pairs_.NewDraft(life, key.expires);
  if (!draft) co_return draft.error();
  PQKX_CO_TRY(CheckHealth());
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
  const PeerId& peer = life.peer;
  const Result<LeaseId> lease = co_await cluster_.leases.Covering(tree.expires + kRepeatWindow);
  if (!lease) co_return lease.error();
  Result<PairRecords::Draft> draft = pairs_.NewDraft(life, tree.expires);
  if (!draft) co_return draft.error();
  draft->facts.set_proved(std::string(AsText(life.proved.bytes)));
  draft->facts.set_claims_share_lease(true);
  PQKX_CO_TRY(CheckRoomForTree(peer, quota));
  const std::string name = kTrees.Of(*pairs_.NameOf(peer), tree.root.rotation.ToHex());
  transaction.writes.push_back({name, draft->Seal(name, tree.root.secret.Expose()), *lease});
  co_return Status();
}

Status EtcdStore::CheckRoomForTree(const PeerId& peer, const Quota& quota) {
  UncountExpired();
  Status room = CheckTreeQuota(quota, CountTrees(peer).held, trees_held_, trees_.size());
  if (room || pairs_.NameOf(peer) == nullptr) return room;
  tree_refusal_ = "peer " + *pairs_.NameOf(peer) + ": " + room.error().message();
  tree_refusal_shown_until_ = cluster_.Now() + std::chrono::minutes(10);
  return room;
}

Task<Result<std::vector<Key>>> EtcdStore::TakeKeys(PeerId peer, Claim claim) {
  Claiming claiming(cluster_, pairs_, claims_, peer, claim);
  Result<std::vector<Key>> keys = co_await claiming.Run();
  // A claim that had no answer may have been made too.
  const std::vector<std::string> trees = claiming.TreesClaimedFrom();
  for (const std::string& tree : trees) sweeper_.ClaimedFrom(tree);
  if (keys && !trees.empty()) {
    trees_[peer].claimed += trees.size();
    claims_.Add(trees.size());
  }
  co_return keys;
}

void EtcdStore::RecountAll(const std::string& peer_name) {
  for (const Folder& folder : {kKeys, kTrees, kOpenTrees}) {
    for (const Record& record : cluster_.ledger.Under(folder.Of(peer_name))) Recount(record.name);
  }
  Recount(kOwnTrees / peer_name);
}

void EtcdStore::Recount(const std::string& name) {
  const bool is_open_tree = kOpenTrees.Has(name);
  if (is_open_tree || kOwnTrees.Has(name)) open_trees_.Reread(name);
  if (!is_open_tree && !kKeys.Has(name) && !kTrees.Has(name)) return;
  Uncount(name);
  const PeerId peer = PeerIdOf((is_open_tree      ? kOpenTrees
                                : kKeys.Has(name) ? kKeys
                                                  : kTrees)
                                   .Owner(name));
  const std::optional<Opened> opened = pairs_.Open(peer, cluster_.ledger.Find(name));
  if (!opened || (opened->secret.empty() && !opened->facts.in_parts())) return;
  pairs_.AddFingerprints(peer, name, *opened);
  const records::Facts& facts = opened->facts;
  async::Time until =
      facts.claimed() ? opened->TimeAt(facts.repeatable_until()) : opened->expires();
  if (is_open_tree && !facts.has_used()) until = async::kNever;
  Count(name, {{peer, facts.label(), facts.has_app() ? std::optional(facts.app()) : std::nullopt,
                facts.claimed()},
               until});
}

void EtcdStore::Count(const std::string& name, const Held& held) {
  held_.emplace(name, held);
  by_expiry_.emplace(held.until, name);
  if (kKeys.Has(name)) {
    counts_.Add(held.counted);
  } else {
    ++trees_[held.counted.peer].held;
    ++trees_held_;
  }
  UncountExpired();
}

// NOLINTNEXTLINE(*-unnecessary-value-param): the caller's may be in an entry that this erases.
void EtcdStore::Uncount(std::string name) {
  const auto entry = held_.extract(name);
  if (!entry) return;
  const Held& held = entry.mapped();
  by_expiry_.erase({held.until, name});
  if (kKeys.Has(name)) return counts_.Remove(held.counted);
  --trees_.at(held.counted.peer).held;
  --trees_held_;
}

// Also sets the timer for the next.
void EtcdStore::UncountExpired() {
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= cluster_.Now()) {
    Uncount(by_expiry_.begin()->second);
  }
  if (by_expiry_.empty() || by_expiry_.begin()->first == async::kNever) return timer_.Cancel();
  timer_.Set(by_expiry_.begin()->first, [this] { UncountExpired(); });
}

}  // namespace pqkx::server::replica
