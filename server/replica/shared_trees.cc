#include "server/replica/shared_trees.h"

#include <algorithm>

namespace pqkx::server::replica {
namespace {

constexpr size_t kRootSize = 32;
constexpr size_t kMostRoots = SealingKey::kLargestSecret / kRootSize;
constexpr int kMostTriesToRewrite = 16;

// Of two identities of the peer, the one that came later. A withdrawn one takes the record with it.
std::string LaterIdentity(const records::Facts& facts, const std::string& one,
                          const std::string& other) {
  const auto& names = facts.fingerprints();
  const auto first = std::ranges::find(names, one);
  return first != names.end() && first > std::ranges::find(names, other) ? one : other;
}

}  // namespace

PairTrees SharedTrees::Of(const PeerId& peer) const {
  const auto view = views_.find(peer);
  if (view == views_.end()) return {};
  std::multimap<Revision, TreeName> by_age;
  for (const auto& [name, created] : view->second.held) {
    by_age.emplace(created, NameOfTree(KeyId::Parse(kOpenTrees.Item(name)).value()));
  }
  const auto held = std::views::values(by_age);
  return {view->second.own, {held.begin(), held.end()}};
}

void SharedTrees::Reread(const std::string& name) {
  const Record* const record = cluster_.ledger.Find(name);
  const PeerId peer =
      PeerIdOf(kOwnTrees.Has(name) ? kOwnTrees.Owner(name) : kOpenTrees.Owner(name));
  const std::optional<Opened> opened = pairs_.Open(peer, record);
  View& view = views_[peer];
  if (kOwnTrees.Has(name)) {
    view.own = ReadOwn(peer, record).trees.own;
    if (opened) pairs_.AddFingerprints(peer, name, *opened);
  } else if (opened && !opened->facts.has_used()) {
    view.held[name] = record->created;
  } else {
    view.held.erase(name);
  }
  if (view.own.empty() && view.held.empty()) views_.erase(peer);
}

bool SharedTrees::HasTreeLike(const std::string& peer, const KeyId& rotation) const {
  return std::ranges::any_of(std::array{kTrees, kOpenTrees}, [&](const Folder& folder) {
    return !cluster_.ledger.Under(folder.Of(peer, StartOfTree(rotation.ToHex()))).empty();
  });
}

Task<Status> SharedTrees::Change(PeerId peer, TreeChange change) {
  const PairRecords::Life life = pairs_.LifeOf(peer);
  PQKX_CO_TRY(pairs_.CheckUsable(life));
  PQKX_CO_TRY(cluster_.disk_health());
  const std::string peer_name = *pairs_.NameOf(peer);
  Result<LeaseId> lease = 0;
  if (change.hold) lease = co_await cluster_.leases.Unshared();
  if (!lease) co_return lease.error();

  const Plan plan = [&](Own& own, Transaction& transaction) -> Status {
    PQKX_TRY(cluster_.disk_health());  // The sealing key in use may be in memory alone.
    own.trees.Apply(change);
    if (change.plant) {
      TreeRoot& root = own.roots[NameOfTree(change.plant->root.rotation)];
      root.rotation = change.plant->root.rotation;
      root.secret.Expose() = change.plant->root.secret.Expose();
    }
    for (const TreeEnd& ended : change.end) PQKX_TRY(End(life, ended, transaction));
    return change.hold ? Hold(life, *change.hold, *lease, transaction) : Status();
  };
  const Status changed = co_await Rewrite(life, plan);
  if (change.hold) {
    sweeper_.RevokeUnlessPlanted(kOpenTrees.Of(peer_name, change.hold->root.rotation.ToHex()),
                                 *lease);
  }
  co_return changed;
}

Task<Result<LeafBlock>> SharedTrees::Reserve(PeerId peer, TreeName tree, uint32_t count) {
  const PairRecords::Life life = pairs_.LifeOf(peer);
  std::optional<LeafBlock> block;
  const Plan plan = [&](Own& own, Transaction& /*transaction*/) -> Status {
    const auto found = std::ranges::find(own.trees.own, tree, &OwnTree::name);
    if (found == own.trees.own.end() || found->state != OwnTree::State::kInUse ||
        found->reserved == kLeavesInATree) {
      return Error(Reason::kFailedPrecondition, "the tree of instant keys is no longer in use");
    }
    const uint32_t first = found->reserved;
    found->reserved += std::min(count, kLeavesInATree - first);
    TreeRoot root{own.roots.at(tree).rotation};
    root.secret.Expose() = own.roots.at(tree).secret.Expose();
    KeyTree whole(std::move(root));
    whole.DropBefore(first);
    block = LeafBlock{whole.SplitBefore(found->reserved), first, found->reserved};
    return {};
  };
  const Status reserved = co_await Rewrite(life, plan);
  if (!reserved) co_return reserved.error();
  co_return *std::move(block);
}

// A record that cannot be opened counts as empty. The peer then hears that its trees are given up,
// with every leaf counted as used.
SharedTrees::Own SharedTrees::ReadOwn(const PeerId& peer, const Record* record) const {
  const std::optional<Opened> opened = pairs_.Open(peer, record);
  if (!opened) return {};
  Own own{.proved = opened->facts.proved()};
  ByteView roots = opened->secret.Expose();
  for (const records::OwnTree& stored : opened->facts.own_trees()) {
    TreeRoot root;  // Its keys need only the start of its rotation's id.
    std::ranges::copy(stored.name(), root.rotation.bytes.begin());
    const OwnTree& tree = own.trees.own.emplace_back(
        OwnTree{NameOfTree(root.rotation), std::chrono::seconds(stored.claim_seconds()),
                static_cast<OwnTree::State>(stored.state()), stored.reserved()});
    if (tree.state == OwnTree::State::kGivenUp) continue;
    std::ranges::copy(roots.first(kRootSize), root.secret.Expose().begin());
    roots = roots.subspan(kRootSize);
    own.roots[tree.name] = std::move(root);
  }
  return own;
}

Result<Write> SharedTrees::WriteOwn(const PairRecords::Life& life, const std::string& name,
                                    const Own& own) {
  PairRecords::Draft draft = PQKX_TRY(pairs_.NewDraft(life, cluster_.Now()));
  draft.facts.set_proved(
      LaterIdentity(draft.facts, own.proved, std::string(AsText(life.proved.bytes))));
  Secret<std::array<uint8_t, kMostRoots * kRootSize>> roots;
  size_t size = 0;
  for (const OwnTree& tree : own.trees.own) {
    records::OwnTree& stored = *draft.facts.add_own_trees();
    stored.set_name(std::string(AsText(tree.name)));
    stored.set_claim_seconds(tree.claim_window.count());
    stored.set_state(static_cast<uint32_t>(tree.state));
    stored.set_reserved(tree.reserved);
    if (tree.state == OwnTree::State::kGivenUp) continue;
    if (size == roots.Expose().size()) {
      return Error(Reason::kResourceExhausted, "too many rotations are planting trees at once");
    }
    std::ranges::copy(own.roots.at(tree.name).secret.Expose(), &roots.Expose()[size]);
    size += kRootSize;
  }
  return Write{name, draft.Seal(name, ByteView(roots.Expose()).first(size))};
}

// Every change rewrites the pair's own record, so those of all replicas are made one at a time.
Task<Status> SharedTrees::Rewrite(const PairRecords::Life& life, const Plan& plan) {
  Ledger& ledger = cluster_.ledger;
  for (int tries = 0; tries < kMostTriesToRewrite; ++tries) {
    PQKX_CO_TRY(pairs_.CheckUsable(life));
    const std::string name = kOwnTrees / *pairs_.NameOf(life.peer);
    const Record* const record = ledger.Find(name);
    if (record && cluster_.Awaits(*record)) break;
    Own own = ReadOwn(life.peer, record);
    Transaction rewrite;
    rewrite.conditions.push_back(Condition::Unchanged(name, record));
    PQKX_CO_TRY(plan(own, rewrite));
    Result<Write> write = WriteOwn(life, name, own);
    if (!write) co_return write.error();
    rewrite.writes.insert(rewrite.writes.begin(), *std::move(write));

    const Result<Outcome> outcome = co_await ledger.Commit(rewrite);
    if (!outcome) co_return outcome.error();
    if (outcome->succeeded) {
      co_return ledger.revision() >= outcome->revision ? Status() : OutOfStep();
    }
    PQKX_CO_TRY(co_await ledger.Sync());
  }
  co_return OutOfStep();
}

Status SharedTrees::Hold(const PairRecords::Life& life, const NewTree& tree, LeaseId lease,
                         Transaction& hold) {
  const std::string& peer = *pairs_.NameOf(life.peer);
  if (HasTreeLike(peer, tree.root.rotation)) return {};
  PairRecords::Draft draft = PQKX_TRY(pairs_.NewDraft(life, cluster_.Now()));
  draft.facts.set_proved(std::string(AsText(life.proved.bytes)));
  draft.facts.set_claim_seconds(tree.claim_window.count());
  draft.facts.set_claims_share_lease(true);
  const std::string name = kOpenTrees.Of(peer, tree.root.rotation.ToHex());
  hold.conditions.push_back(Condition::Absent(name));
  hold.writes.push_back({name, draft.Seal(name, tree.root.secret.Expose()), lease});
  return {};
}

Status SharedTrees::End(const PairRecords::Life& life, const TreeEnd& ended, Transaction& end) {
  const std::string start = kOpenTrees.Of(*pairs_.NameOf(life.peer), ToHex(ended.tree));
  for (const Record& record : cluster_.ledger.Under(start)) {
    const std::optional<Opened> tree = pairs_.Open(life.peer, &record);
    if (!tree || tree->facts.has_used()) continue;
    const std::chrono::seconds window(tree->facts.claim_seconds());
    PairRecords::Draft draft =
        PQKX_TRY(pairs_.NewDraft(life, cluster_.Now() + window + kEndMargin));
    const int64_t expires = draft.facts.expires();
    draft.facts = tree->facts;
    draft.facts.set_expires(expires);
    draft.facts.set_used(ended.used);
    const ByteView root = ended.used == 0 ? ByteView() : tree->secret.Expose();
    end.conditions.push_back(Condition::Unchanged(record.name, &record));
    end.writes.push_back({record.name, draft.Seal(record.name, root), Write::kSameLease});
  }
  return {};
}

}  // namespace pqkx::server::replica
