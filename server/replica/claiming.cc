#include "server/replica/claiming.h"

#include <algorithm>

#include "pqkx/client/batch.h"

namespace pqkx::server::replica {
namespace {

// That leaves no room for a fence, and a claim needs none: one that comes late only spends its
// keys.
static_assert(client::kLargestBatch <= kMostInATransaction);

// A record of a claim that does not share its tree's lease outlasts the tree by kRepeatWindow. A
// replica that stood still for longer than this may have found that record gone.
constexpr auto kLatestAfterExpiry = KeyStore::kRepeatWindow / 2;

constexpr int kMostRounds = 5;

}  // namespace

Task<Result<std::vector<Key>>> Claiming::Run() {
  using State = Item::State;
  bool learnt = false;
  for (int round = 0; round < kMostRounds; ++round) {
    if (const Status usable = pairs_.CheckUsable(life_); !usable) co_return usable.error();
    peer_name_ = *pairs_.NameOf(peer_);
    awaits_sealing_key_ = lacks_sealing_key_ = false;
    items_.clear();
    for (const KeyId& id : claim_.ids) items_.push_back(Look(id));

    const auto refused = std::ranges::find(items_, State::kRefused, &Item::state);
    if (refused != items_.end()) co_return NoSuchKey(refused->key.id, claim_, refused->why);
    const auto unknown = std::ranges::find(items_, State::kUnknown, &Item::state);
    if (unknown != items_.end() && learnt) co_return Explain(*unknown);
    if (unknown != items_.end()) {
      const Status asked = co_await Learn();
      if (!asked) co_return asked.error();
      learnt = true;
      continue;
    }

    const Result<bool> spent = co_await Spend();
    if (!spent) co_return spent.error();
    if (!*spent) continue;
    if (const Status served = pairs_.CheckServed(life_); !served) {
      const Status put_back = co_await PutBack();
      co_return put_back ? served.error() : put_back.error();
    }
    std::vector<Key> keys;
    for (Item& item : items_) {
      if (item.state == State::kInstant && cluster_.Now() > item.key.expires + kLatestAfterExpiry) {
        co_return NoSuchKey(item.key.id, claim_, Missing::kExpired);
      }
      keys.push_back(std::move(item.key));
    }
    co_return keys;
  }
  co_return OutOfStep();
}

std::vector<std::string> Claiming::TreesClaimedFrom() const {
  std::vector<std::string> trees;
  for (const Item& item : items_) {
    if (item.state == Item::State::kInstant && !claim_.keep) trees.push_back(item.tree);
  }
  return trees;
}

// An application takes kNotFound as final, and throws its message away.
Error Claiming::Explain(const Item& missing) const {
  if (awaits_sealing_key_) return OutOfStep();
  if (cluster_.AnyIsCarrying()) {
    return Error(Reason::kUnavailable,
                 "a replica that was one daemon is still carrying its keys into etcd; try again");
  }
  if (!lacks_sealing_key_ || !cluster_.lasts())
    return NoSuchKey(missing.key.id, claim_, missing.why);
  return Error(Reason::kUnavailable, "no running replica has the sealing key of key ",
               missing.key.id.ToHex(),
               "; start the others, unless they have lost their key stores");
}

Claiming::Item Claiming::Look(const KeyId& id) {
  if (const Record* const marker = Find(kClaims.Of(peer_name_, id.ToHex()))) {
    std::optional<Opened> opened = Open(marker);
    return opened ? Judge(id, *marker, *std::move(opened))
                  : Item{Item::State::kRefused, {id}, Missing::kSpent};
  }
  const Record* const record = Find(kKeys.Of(peer_name_, id.ToHex()));
  std::optional<Opened> opened = Open(record);
  return opened ? Judge(id, *record, *std::move(opened)) : Derive(id);
}

Claiming::Item Claiming::Judge(const KeyId& id, const Record& record, Opened opened) const {
  const records::Facts& facts = opened.facts;
  const bool may_take =
      facts.claimed() ? !claim_.request_id.empty() && facts.request_id() == claim_.request_id &&
                            cluster_.Now() < opened.TimeAt(facts.repeatable_until())
                      : cluster_.Now() < opened.expires();
  if (facts.label() != claim_.label) return {Item::State::kRefused, {id}, Missing::kNotValid};
  if (!may_take) {
    return {Item::State::kRefused, {id}, facts.claimed() ? Missing::kSpent : Missing::kExpired};
  }
  return {facts.claimed() ? Item::State::kRepeated : Item::State::kStored,
          {id, std::move(opened.secret), opened.expires()},
          {},
          record,
          facts,
          opened.TimeAt(facts.repeatable_until())};
}

Claiming::Item Claiming::Derive(const KeyId& id) {
  Item best{Item::State::kUnknown, {id}};
  for (const Folder& folder : {kTrees, kOpenTrees}) {
    const std::string start = folder.Of(peer_name_, StartOfTree(id.ToHex()));
    for (const Record& record : cluster_.ledger.Under(start)) {
      best = DeriveFrom(id, record, kOpenTrees.Has(record.name));
      if (best.state == Item::State::kInstant) return best;
    }
  }
  return best;
}

Claiming::Item Claiming::DeriveFrom(const KeyId& id, const Record& tree, bool is_open_kind) {
  const auto unknown = [&id](Missing why) { return Item{Item::State::kUnknown, {id}, why}; };
  const std::optional<Opened> opened = Open(&tree);
  if (!opened) return unknown(Missing::kNotHeld);
  const records::Facts& facts = opened->facts;
  // The records of its claims may have gone while its clock stood still.
  if (opened->clock_stopped && !facts.claims_share_lease()) return unknown(Missing::kNotHeld);
  const async::Time expires = is_open_kind && !facts.has_used()
                                  ? cluster_.Now() + std::chrono::seconds(facts.claim_seconds())
                                  : opened->expires();
  if (expires <= cluster_.Now()) return unknown(Missing::kExpired);
  if (facts.has_used() && KeyTree::IndexOf(id) >= facts.used()) return unknown(Missing::kNotValid);

  TreeRoot root{id};  // Only its start counts, which is the rotation's too.
  std::ranges::copy(opened->secret.Expose(), root.secret.Expose().begin());
  const std::optional<KeyTree> leaves =
      facts.in_parts() ? PartFor(id, tree) : std::optional(KeyTree(std::move(root)));
  if (!leaves) return unknown(Missing::kSpent);
  std::optional<SecretBytes> secret = leaves->Peek(id, claim_.label);
  if (!secret) return unknown(Missing::kNotValid);
  return {.state = Item::State::kInstant,
          .key = {id, *std::move(secret), expires},
          .record = {kClaims.Of(peer_name_, id.ToHex())},
          .tree = tree.name,
          .lease = facts.claims_share_lease() ? tree.lease : 0};
}

// The tree's record has said whose its parts are.
std::optional<KeyTree> Claiming::PartFor(const KeyId& id, const Record& tree) {
  const auto parts = cluster_.ledger.Under(PartsOf(tree.name), NameOfLeaf(KeyTree::IndexOf(id)));
  if (parts.empty()) return std::nullopt;
  NoteSealingKey(parts.front());
  const std::optional<Opened> part = cluster_.ring.Open(parts.front());
  if (!part) return std::nullopt;
  KeyTree leaves(id, 0);
  ByteView tops = part->secret.Expose();
  for (const records::Subtree& subtree : part->facts.subtrees()) {
    leaves.Restore({subtree.first(), static_cast<int>(subtree.height())},
                   tops.first(noise::kHashSize));
    tops = tops.subspan(noise::kHashSize);
  }
  if (!leaves.SubtreeOf(KeyTree::IndexOf(id))) return std::nullopt;
  return leaves;
}

void Claiming::NoteSealingKey(const Record& record) {
  awaits_sealing_key_ |= cluster_.Awaits(record);
  lacks_sealing_key_ |= !cluster_.ring.keys.contains(KeyRing::IdOf(record));
}

std::optional<Opened> Claiming::Open(const Record* record) {
  if (record != nullptr) NoteSealingKey(*record);
  return pairs_.Open(peer_, record);
}

const Record* Claiming::Find(const std::string& name) const {
  const auto read = read_.find(name);
  if (read == read_.end()) return cluster_.ledger.Find(name);
  return read->second.exists() ? &read->second : nullptr;
}

// The key may have been made a moment ago at another replica, or its tree may be gone since it was
// claimed.
Task<Status> Claiming::Learn() {
  PQKX_CO_TRY(co_await cluster_.ledger.Sync());
  if (claim_.request_id.empty()) co_return Status();
  Transaction read;
  for (const KeyId& id : claim_.ids) read.reads.push_back(kClaims.Of(peer_name_, id.ToHex()));
  Result<Outcome> outcome = co_await cluster_.ledger.Commit(read, Ledger::Fence::kOff);
  if (!outcome) co_return outcome.error();
  Remember(std::move(outcome->records));
  co_return Status();
}

// False if another claim came first. With `keep` it only asks that.
Task<Result<bool>> Claiming::Spend() {
  if (const size_t more = TreesClaimedFrom().size(); more > 0) {
    if (const Status room = count_.CheckRoom(more); !room) co_return room.error();
  }
  Transaction spend;
  for (const Item& item : items_) {
    const std::string& name = item.record.name;
    spend.conditions.push_back(Condition::Unchanged(name, &item.record));
    spend.reads.push_back(name);
    if (item.state == Item::State::kRepeated) {
      Result<Write> anew = Reseal(item);
      if (!anew) co_return anew.error();
      spend.writes.push_back(*std::move(anew));
    }
    if (item.state == Item::State::kRepeated || claim_.keep) continue;
    const bool instant = item.state == Item::State::kInstant;
    const async::Time now = cluster_.Now();
    const async::Time kept = (instant ? item.key.expires : now) + KeyStore::kRepeatWindow;
    Result<LeaseId> lease = item.lease;
    if (item.lease == 0) lease = co_await cluster_.leases.Covering(kept);
    if (!lease) co_return lease.error();
    Result<PairRecords::Draft> draft = pairs_.NewDraft(life_, item.key.expires);
    if (!draft) co_return draft.error();

    records::Facts& facts = draft->facts;
    facts.set_claimed(true);
    facts.set_label(claim_.label);
    facts.set_request_id(claim_.request_id);
    facts.set_repeatable_until(draft->key->Offset(now + KeyStore::kRepeatWindow));
    if (item.facts.has_app()) facts.set_app(item.facts.app());
    const ByteView secret = claim_.request_id.empty() ? ByteView() : item.key.secret.Expose();
    spend.writes.push_back({name, draft->Seal(name, secret), *lease});
  }
  Result<Outcome> outcome = co_await cluster_.ledger.Commit(spend, Ledger::Fence::kOff);
  if (!outcome) co_return outcome.error();
  Remember(std::move(outcome->records));
  spent_at_ = outcome->revision;
  co_return outcome->succeeded;
}

Task<Status> Claiming::PutBack() {
  // An earlier release repeats a claim without a trace.
  if (claim_.keep || *life_.deleted ||
      (!claim_.request_id.empty() && cluster_.HasEarlierRelease())) {
    co_return Status();
  }
  Transaction undo;
  bool is_watched = false;
  for (const Item& item : items_) {
    if (item.state == Item::State::kRepeated) continue;
    const bool stored = item.state == Item::State::kStored;
    Result<Write> write = stored ? Reseal(item) : Result<Write>(Write{item.record.name});
    if (!write) co_return write.error();
    undo.conditions.push_back({item.record.name, Condition::Kind::kModifiedAt, spent_at_});
    undo.writes.push_back(*std::move(write));
    is_watched |= stored;
  }
  const Result<Outcome> outcome = co_await cluster_.ledger.Commit(undo, Ledger::Fence::kOff);
  if (!outcome) co_return outcome.error();
  // Until then another replica would tell the next claim that the key is spent.
  if (outcome->succeeded && is_watched) (void)co_await cluster_.AwaitAll(outcome->revision);
  co_return Status();
}

// The record as it was found, but under the sealing key in use, since its own may have gone.
Result<Write> Claiming::Reseal(const Item& item) const {
  if (!cluster_.ring.current) return OutOfStep();
  const SealingKey& key = cluster_.ring.keys.at(*cluster_.ring.current);
  records::Facts facts = item.facts;
  facts.set_expires(key.Offset(item.key.expires));
  if (facts.claimed()) facts.set_repeatable_until(key.Offset(item.repeatable_until));
  const std::string& name = item.record.name;
  return Write{name, key.Seal(name, facts, item.key.secret.Expose()), item.record.lease};
}

void Claiming::Remember(std::vector<Record> records) {
  for (Record& record : records) read_[record.name] = std::move(record);
}

}  // namespace pqkx::server::replica
