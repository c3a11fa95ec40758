#include "server/replica/carrier.h"

namespace pqkx::server::replica {
namespace {

constexpr size_t kMostCarriedAtOnce = 16;  // Peers.
constexpr size_t kKeysInALoad = kMostInATransaction / 2;
constexpr size_t kSubtreesInAPart = SealingKey::kLargestSecret / noise::kHashSize;
constexpr std::chrono::milliseconds kPauseAfterAFailedLoad{200};

// A replica that is away for longer takes etcd for restored.
constexpr std::chrono::days kMarksAreKeptFor{400};

}  // namespace

void Carrier::Know(const config::Peer& peer) {
  const PeerId id = PeerIdOf(peer.name);
  if (own_ == nullptr || !own_->Holds(id)) return;
  own_->Know(peer);  // That wipes the keys of another host that had this name.
  due_.insert(id);
  if (workers_ < kMostCarriedAtOnce) cluster_.tasks.Start(Work());
}

void Carrier::Drop(const PeerId& peer) {
  if (own_ != nullptr) own_->Drop(peer);
}

void Carrier::AddProblems(std::vector<std::string>& problems) const {
  if (workers_ == 0) return;
  problems.push_back(
      "this replica is still carrying the keys that it held as one daemon into etcd" +
      (last_error_.empty() ? "" : ": " + last_error_));
}

Task<Status> Carrier::Work() {
  ++workers_;
  cluster_.SetCarrying(true);
  while (!due_.empty()) {
    const PeerId peer = due_.extract(due_.begin()).value();
    while (own_->Holds(peer) && pairs_.LifeOf(peer).number != 0) {
      const Status carried = co_await Carry(peer);
      last_error_ = carried ? "" : carried.error().message();
      if (carried) own_->Drop(peer);
      // Even after a success, so that a run of peers with no keys cannot keep the loop.
      co_await Sleep(cluster_.executor, carried ? async::Duration() : kPauseAfterAFailedLoad);
    }
  }
  cluster_.SetCarrying(--workers_ > 0);
  co_return Status();
}

Task<Status> Carrier::Carry(PeerId peer) {
  PQKX_CO_TRY(co_await BeginHandover(peer));
  const PairRecords::Life life = pairs_.LifeOf(peer);
  PQKX_CO_TRY(pairs_.CheckUsable(life));
  Cargo cargo{life, *pairs_.NameOf(peer), own_->HandOver(peer)};
  const Result<LeaseId> lease =
      co_await cluster_.leases.Covering(cluster_.Now() + kMarksAreKeptFor);
  if (!lease) co_return lease.error();
  cargo.lease_of_marks = *lease;
  for (const Handover::Tree& tree : cargo.held.trees) PQKX_CO_TRY(co_await CarryTree(cargo, tree));
  const size_t count = cargo.held.keys.size();
  for (size_t first = 0; first < count; first += kKeysInALoad) {
    const size_t end = std::min(first + kKeysInALoad, count);
    PQKX_CO_TRY(co_await CarryKeys(cargo, first, end));
  }
  co_return Status();
}

Task<Status> Carrier::BeginHandover(PeerId peer) {
  async::Wakeup wakeup(cluster_.executor);
  const auto outcome = std::make_shared<std::optional<Status>>();
  own_->BeginHandover(peer, [&wakeup, weak = std::weak_ptr(outcome)](const Status& written) {
    const auto awaited = weak.lock();
    if (!awaited) return;  // The replica has left.
    *awaited = written;
    wakeup.Notify();
  });
  while (!*outcome) co_await wakeup.Until(async::kNever);
  co_return **outcome;
}

Task<Status> Carrier::CarryKeys(const Cargo& cargo, size_t first, size_t end) {
  const auto keys = std::span(cargo.held.keys).subspan(first, end - first);
  Transaction read;
  for (const auto& key : keys) read.reads.push_back(kCarried.Of(cargo.peer, key.first.ToHex()));
  const Result<Outcome> marks = co_await cluster_.ledger.Try(read);
  if (!marks) co_return marks.error();

  Transaction put;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (marks->records[i].exists()) continue;
    const WaitingKey& key = keys[i].second;
    const Result<LeaseId> lease = co_await cluster_.leases.Covering(key.wiped_at);
    if (!lease) co_return lease.error();
    Result<PairRecords::Draft> draft = NewDraft(cargo, key.expires);
    if (!draft) co_return draft.error();
    records::Facts& facts = draft->facts;
    facts.set_label(key.label);
    if (key.app) facts.set_app(*key.app);
    if (!key.claimed_by.empty()) {
      facts.set_claimed(true);
      facts.set_request_id(key.claimed_by);
      facts.set_repeatable_until(draft->key->Offset(key.wiped_at));
    }
    const std::string name = kKeys.Of(cargo.peer, keys[i].first.ToHex());
    put.conditions.push_back(Condition::Absent(read.reads[i]));
    put.writes.push_back({name, draft->Seal(name, key.secret.Expose()), *lease});
    put.writes.push_back({read.reads[i], "", cargo.lease_of_marks});
  }
  co_return co_await Send(put);
}

// One that is timed, or has ended, goes in as an open tree that has ended with every leaf used.
Task<Status> Carrier::CarryTree(const Cargo& cargo, const Handover::Tree& tree) {
  const std::string id = RotationOfTree(tree.name).ToHex();
  const std::string mark = kCarried.Of(cargo.peer, id);
  const std::string name = kOpenTrees.Of(cargo.peer, id);
  Transaction read;
  read.reads = {mark, name};
  Result<Outcome> found = co_await cluster_.ledger.Try(read);
  if (!found) co_return found.error();
  Record& planted = found->records.back();
  if (found->records.front().exists()) {
    if (!planted.exists()) co_return Status();
    co_return co_await CarryParts(cargo, tree, planted);
  }

  const bool is_open = tree.expires == async::kNever;
  Result<PairRecords::Draft> draft = NewDraft(cargo, is_open ? cluster_.Now() : tree.expires);
  if (!draft) co_return draft.error();
  draft->facts.set_in_parts(true);
  draft->facts.set_claims_share_lease(true);
  draft->facts.set_claim_seconds(tree.claim_window.count());
  if (!is_open) draft->facts.set_used(kLeavesInATree);
  const std::string value = draft->Seal(name);
  const Result<LeaseId> lease = co_await cluster_.leases.Unshared();
  if (!lease) co_return lease.error();
  Transaction plant;
  plant.conditions.push_back(Condition::Absent(mark));
  plant.writes = {{name, value, *lease}, {mark, "", cargo.lease_of_marks}};
  Status sent = pairs_.CheckUsable(cargo.life);
  if (sent) sent = co_await Send(plant);
  sweeper_.RevokeUnlessPlanted(name, *lease);
  if (!sent) co_return sent;
  planted = {.name = name, .lease = *lease};
  co_return co_await CarryParts(cargo, tree, planted);
}

// They may be written again, since they go with the tree's lease, as the records of claims do.
Task<Status> Carrier::CarryParts(const Cargo& cargo, const Handover::Tree& tree,
                                 const Record& planted) {
  for (std::span<const Handover::Subtree> rest = tree.subtrees; !rest.empty();) {
    Transaction put;
    while (!rest.empty() && put.writes.size() < kMostInATransaction) {
      const auto part = rest.first(std::min(rest.size(), kSubtreesInAPart));
      rest = rest.subspan(part.size());
      Result<PairRecords::Draft> draft = NewDraft(cargo, cluster_.Now());
      if (!draft) co_return draft.error();
      SecretBytes tops(part.size() * noise::kHashSize);
      for (auto out = tops.Expose().begin(); const Handover::Subtree& subtree : part) {
        records::Subtree& stored = *draft->facts.add_subtrees();
        stored.set_first(subtree.span.first);
        stored.set_height(subtree.span.height);
        out = std::ranges::copy(subtree.top.Expose(), out).out;
      }
      const std::string name = PartsOf(planted.name) + NameOfLeaf(part.back().span.end() - 1);
      put.writes.push_back({name, draft->Seal(name, tops.Expose()), planted.lease});
    }
    PQKX_CO_TRY(co_await Send(put));
  }
  co_return Status();
}

Result<PairRecords::Draft> Carrier::NewDraft(const Cargo& cargo, async::Time expires) const {
  PQKX_TRY(cluster_.disk_health());  // The sealing key in use may be in memory alone.
  PairRecords::Draft draft = PQKX_TRY(pairs_.NewDraft(cargo.life, expires));
  const auto& identities = draft.facts.fingerprints();
  draft.facts.set_proved(identities[cargo.held.used_next ? identities.size() - 1 : 0]);
  return draft;
}

Task<Status> Carrier::Send(const Transaction& transaction) {
  if (transaction.writes.empty()) co_return Status();
  const Result<Outcome> outcome = co_await cluster_.ledger.Commit(transaction);
  if (!outcome) co_return outcome.error();
  co_return outcome->succeeded ? Status() : OutOfStep();
}

}  // namespace pqkx::server::replica
