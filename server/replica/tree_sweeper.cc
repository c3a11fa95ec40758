#include "server/replica/tree_sweeper.h"

#include "server/node/key_store.h"

namespace pqkx::server::replica {
namespace {

constexpr std::chrono::seconds kSweepTreesEvery{10};

// A replica that has been stopped may yet bring the sealing key back.
constexpr std::chrono::days kUnreadableTreeStays{31};

}  // namespace

TreeSweeper::TreeSweeper(Cluster& cluster)
    : cluster_(cluster),
      following_(cluster.ledger.changes().Add(std::bind_front(&TreeSweeper::OnRecord, this))) {}

void TreeSweeper::ClaimedFrom(const std::string& tree) {
  const auto found = trees_.find(tree);
  if (found == trees_.end()) return;
  found->second.counted = false;
  found->second.claimed_here = true;
}

void TreeSweeper::RevokeUnlessPlanted(std::string tree, LeaseId lease) {
  plantings_.push_back({std::move(tree), lease, cluster_.ledger.WritesHaveSettled()});
  Start();
}

void TreeSweeper::FindFailedPlantings() {
  for (; !plantings_.empty() && plantings_.front().has_settled(); plantings_.pop_front()) {
    const Planting& planting = plantings_.front();
    const Record* const tree = cluster_.ledger.Find(planting.tree);
    if (tree == nullptr || tree->lease != planting.lease) orphans_.insert(planting.lease);
  }
}

void TreeSweeper::OnRecord(const std::string& name) {
  if (!kOpenTrees.Has(name)) return;
  const Record* const record = cluster_.ledger.Find(name);
  if (record == nullptr) {
    if (const auto gone = trees_.extract(name)) orphans_.insert(gone.mapped().lease);
    return;
  }
  Tree& tree = trees_[name];
  tree = {.lease = record->lease, .claimed_here = tree.claimed_here};
  const std::optional<Opened> opened = cluster_.ring.Open(*record);
  if (!opened) tree.goes = cluster_.Now() + kUnreadableTreeStays;
  if (opened && opened->facts.has_used()) {
    tree.used = opened->facts.used();
    tree.goes = tree.used == 0U ? cluster_.Now() : opened->expires() + KeyStore::kRepeatWindow;
  }
  Start();
}

void TreeSweeper::Start() {
  if (!std::exchange(running_, true)) cluster_.tasks.Start(Run());
}

// After a failure, the next sweep finds the same work.
Task<Status> TreeSweeper::Run() {
  for (;;) {
    co_await Sleep(cluster_.executor, kSweepTreesEvery);
    for (auto next = trees_.begin(); next != trees_.end() && cluster_.serving();) {
      const std::string name = next->first;
      const Tree& tree = next->second;
      const bool is_due =
          std::min(tree.goes, tree.used_up_goes) <= cluster_.Now() || (tree.used && !tree.counted);
      if (is_due && (tree.claimed_here || cluster_.starts_rotations())) (void)co_await Sweep(name);
      next = trees_.upper_bound(name);
    }
    FindFailedPlantings();
    // Every replica does this, since the one that removed the tree may have stopped.
    while (!orphans_.empty() && cluster_.serving()) {
      const Status revoked = co_await Revoke(*orphans_.begin());
      if (!revoked) break;
    }
  }
}

Task<Status> TreeSweeper::Sweep(const std::string& name) {
  const Tree tree = trees_.at(name);
  if (tree.goes <= cluster_.Now()) co_return co_await Remove(name, tree.lease);
  // The id of a key starts as its tree's does, and goes on with its index.
  const std::string from = kClaims.Of(kOpenTrees.Owner(name), StartOfTree(kOpenTrees.Item(name)));
  const uint32_t last = *tree.used - 1;
  const std::array<uint8_t, 3> index{static_cast<uint8_t>(last >> 16),
                                     static_cast<uint8_t>(last >> 8), static_cast<uint8_t>(last)};
  const std::string end = EndOf(from + ToHex(index));
  trees_.at(name).counted = true;
  const Result<size_t> claimed = co_await cluster_.ledger.Count(from, end);
  const auto now = trees_.find(name);
  if (now == trees_.end()) co_return Status();
  if (!claimed) {
    now->second.counted = false;
    co_return claimed.error();
  }
  // It counts twice, since a claim that a suspension cut short is taken back.
  const bool used_up = *claimed == tree.used;
  now->second.used_up_goes =
      used_up ? std::min(tree.used_up_goes, cluster_.Now() + KeyStore::kRepeatWindow)
              : async::kNever;
  if (!used_up || cluster_.Now() < tree.used_up_goes) co_return Status();
  co_return co_await Remove(name, tree.lease);
}

Task<Status> TreeSweeper::Remove(const std::string& name, LeaseId lease) {
  PQKX_CO_TRY(co_await Revoke(lease));
  trees_.erase(name);
  co_return Status();
}

Task<Status> TreeSweeper::Revoke(LeaseId lease) {
  const Status revoked = co_await cluster_.leases.Revoke(lease);
  if (revoked) orphans_.erase(lease);
  co_return revoked;
}

}  // namespace pqkx::server::replica
