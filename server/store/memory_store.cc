#include "server/store/memory_store.h"

#include "pqkx/text.h"

namespace pqkx::server {

void MemoryStore::Put(const Fingerprint& peer, std::string label, Key key, Quota quota,
                      async::Callback<Status> done) {
  WipeExpired();
  const Status stored = Insert(
      {peer, key.id}, {std::move(label), std::move(key.secret), key.expires, key.expires}, quota);
  WipeExpired();
  done(stored);
}

void MemoryStore::Take(const Fingerprint& peer, Claim claim, async::Callback<Result<Key>> done) {
  WipeExpired();
  Result<Key> key = Find({peer, claim.id}, claim);
  WipeExpired();
  done(std::move(key));
}

void MemoryStore::Drop(const Fingerprint& peer) {
  auto next = entries_.lower_bound({peer, KeyId()});
  while (next != entries_.end() && next->first.first == peer) Erase(next++->first);
}

size_t MemoryStore::Unclaimed(const Fingerprint& peer) const {
  const auto found = unclaimed_.find(peer);
  return found == unclaimed_.end() ? 0 : found->second;
}

Status MemoryStore::Insert(const Name& name, Entry entry, Quota quota) {
  if (const size_t waiting = Unclaimed(name.first); waiting >= quota.per_peer) {
    return Error(Reason::kResourceExhausted, waiting,
                 " of your keys are waiting to be claimed, which is this host's "
                 "limits.keys_per_peer; claim some, or ask for shorter lifetimes");
  }
  if (entries_.size() >= quota.in_all) {
    return Error(Reason::kResourceExhausted, "this host holds ", entries_.size(),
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
  if (found == entries_.end() || found->second.label != claim.label ||
      !(found->second.claimed_by.empty() || found->second.claimed_by == claim.request_id)) {
    return Error(Reason::kNotFound, "there is no key ", claim.id.ToHex(), " with the label ",
                 Quoted(claim.label),
                 " from this peer; it has expired or been claimed, or the peer or label is wrong");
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

void MemoryStore::Erase(Name name) {
  const auto entry = entries_.extract(name);
  by_wipe_time_.erase({entry.mapped().wiped_at, name});
  if (entry.mapped().claimed_by.empty()) CountClaimed(name.first);
}

void MemoryStore::CountClaimed(const Fingerprint& peer) {
  if (--unclaimed_.at(peer) == 0) unclaimed_.erase(peer);
}

// Also sets the timer for the next.
void MemoryStore::WipeExpired() {
  const async::Time now = executor_.Now();
  while (!by_wipe_time_.empty() && by_wipe_time_.begin()->first <= now) {
    Erase(by_wipe_time_.begin()->second);
  }
  if (by_wipe_time_.empty()) return timer_.Cancel();
  timer_.Set(by_wipe_time_.begin()->first, [this] { WipeExpired(); });
}

}  // namespace pqkx::server
