#include "server/store/memory_store.h"

#include "pqkx/text.h"

namespace pqkx::server {
namespace {

Error NoSuchKey(const Claim& claim) {
  return Error(Reason::kNotFound, "there is no key ", claim.id.ToHex(), " with the label ",
               Quoted(claim.label),
               " from this peer; it has expired or been claimed, or the peer or label is wrong");
}

}  // namespace

void MemoryStore::Put(const PeerId& peer, std::string label, Key key, Quota quota,
                      async::Callback<Status> done) {
  WipeExpired();
  const Status stored = Insert(
      {peer, key.id}, {std::move(label), std::move(key.secret), key.expires, key.expires}, quota);
  TrimTrees(peer);
  WipeExpired();
  done(stored);
}

void MemoryStore::Plant(const PeerId& peer, KeyTree tree, async::Time expires, Quota quota) {
  trees_.Plant(peer, std::move(tree), expires, quota);
  WipeExpired();
  TrimTrees(peer);
}

void MemoryStore::Take(const PeerId& peer, Claim claim, async::Callback<Result<Key>> done) {
  WipeExpired();
  Result<Key> key = Find({peer, claim.id}, claim);
  WipeExpired();
  done(std::move(key));
}

void MemoryStore::Drop(const PeerId& peer) {
  auto next = entries_.lower_bound({peer, KeyId()});
  while (next != entries_.end() && next->first.first == peer) Erase(next++->first);
  trees_.Drop(peer);
}

size_t MemoryStore::Unclaimed(const PeerId& peer) const {
  const auto found = unclaimed_.find(peer);
  return found == unclaimed_.end() ? 0 : found->second;
}

Status MemoryStore::Insert(const Name& name, Entry entry, Quota quota) {
  if (const size_t waiting = Unclaimed(name.first); waiting >= quota.per_peer) {
    return Error(Reason::kResourceExhausted, waiting,
                 " of your keys are waiting to be claimed, which is this host's "
                 "limits.keys_per_peer; claim some, or ask for shorter lifetimes");
  }
  // The peer's own trees make way for its key, but no other peer's do.
  if (const size_t held = entries_.size() + trees_.held() - trees_.Counts(name.first).held;
      held >= quota.in_all) {
    return Error(Reason::kResourceExhausted, "this host holds ", held,
                 " keys, which is its limits.keys; claim some, or ask for shorter lifetimes");
  }
  const async::Time wiped_at = entry.wiped_at;
  if (!entries_.emplace(name, std::move(entry)).second) {
    return Error(Reason::kAlreadyExists, "key ", name.second.ToHex(), " is stored already");
  }
  by_wipe_time_.emplace(wiped_at, name);
  ++unclaimed_[name.first];
  return {};
}

Result<Key> MemoryStore::Find(const Name& name, const Claim& claim) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return FindInstant(name, claim);
  if (found->second.label != claim.label ||
      !(found->second.claimed_by.empty() || found->second.claimed_by == claim.request_id)) {
    return NoSuchKey(claim);
  }
  Entry& entry = found->second;
  Key key{claim.id, entry.secret.Clone(), entry.expires};
  if (claim.request_id.empty()) {
    Erase(name);
  } else if (entry.claimed_by.empty()) {
    CountClaimed(name.first);
    entry.claimed_by = claim.request_id;
    by_wipe_time_.erase({entry.wiped_at, name});
    entry.wiped_at = executor_.Now() + kRepeatWindow;
    by_wipe_time_.emplace(entry.wiped_at, name);
  }
  return key;
}

Result<Key> MemoryStore::FindInstant(const Name& name, const Claim& claim) {
  const std::optional<Quota> quota = trees_.QuotaOf(name.first);
  if (!quota) return NoSuchKey(claim);
  if (!claim.request_id.empty() && entries_.size() >= quota->in_all) {
    return Error(
        Reason::kResourceExhausted, "this host holds ", entries_.size(),
        " keys, which is its limits.keys, and so cannot keep one for a repeated claim; try "
        "again, or leave out request_id");
  }
  std::optional<Key> key = trees_.Take(name.first, claim);
  if (!key) return NoSuchKey(claim);
  if (!claim.request_id.empty()) {
    const async::Time wiped_at = executor_.Now() + kRepeatWindow;
    entries_.emplace(
        name, Entry{claim.label, key->secret.Clone(), key->expires, wiped_at, claim.request_id});
    by_wipe_time_.emplace(wiped_at, name);
  }
  TrimTrees(name.first);
  return *std::move(key);
}

void MemoryStore::TrimTrees(const PeerId& peer) {
  trees_.Trim(peer, Unclaimed(peer), entries_.size());
}

void MemoryStore::Erase(Name name) {
  const auto entry = entries_.extract(name);
  by_wipe_time_.erase({entry.mapped().wiped_at, name});
  if (entry.mapped().claimed_by.empty()) CountClaimed(name.first);
}

void MemoryStore::CountClaimed(const PeerId& peer) {
  if (--unclaimed_.at(peer) == 0) unclaimed_.erase(peer);
}

// Also sets the timer for the next.
void MemoryStore::WipeExpired() {
  const async::Time now = executor_.Now();
  while (!by_wipe_time_.empty() && by_wipe_time_.begin()->first <= now) {
    Erase(by_wipe_time_.begin()->second);
  }
  trees_.WipeExpired(now);
  const async::Time next = std::min(
      trees_.NextExpiry(), by_wipe_time_.empty() ? async::kNever : by_wipe_time_.begin()->first);
  if (next == async::kNever) return timer_.Cancel();
  timer_.Set(next, [this] { WipeExpired(); });
}

}  // namespace pqkx::server
