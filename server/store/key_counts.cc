#include "server/store/key_counts.h"

#include "pqkx/text.h"

namespace pqkx::server {
namespace {

size_t CountOf(const auto& counts, const auto& key) {
  const auto found = counts.find(key);
  return found == counts.end() ? 0 : found->second;
}

void CountDown(auto& counts, const auto& key) {
  if (--counts.at(key) == 0) counts.erase(key);
}

}  // namespace

void KeyCounts::Add(const Counted& key) {
  ++total_;
  if (!key.claimed) ++unclaimed_[key.peer];
  if (key.app) ++held_by_app_[*key.app];
  if (key.app && !key.claimed) ++unclaimed_by_app_[{key.peer, *key.app}];
}

void KeyCounts::Remove(const Counted& key) {
  --total_;
  if (!key.claimed) CountDown(unclaimed_, key.peer);
  if (key.app) CountDown(held_by_app_, *key.app);
  if (key.app && !key.claimed) CountDown(unclaimed_by_app_, std::pair(key.peer, *key.app));
}

size_t KeyCounts::Unclaimed(const PeerId& peer) const { return CountOf(unclaimed_, peer); }

Status KeyCounts::CheckRoom(const PeerId& peer, const KeyStore::Quota& quota,
                            size_t others_trees) const {
  if (const size_t waiting = Unclaimed(peer); waiting >= quota.per_peer) {
    return Error(Reason::kResourceExhausted, waiting,
                 " of your keys are waiting to be claimed, which is this host's "
                 "limits.keys_per_peer; claim some, or ask for shorter lifetimes");
  }
  if (const size_t held = total_ + std::min(others_trees, quota.share.Of(quota.in_all));
      held >= quota.in_all) {
    return Error(Reason::kResourceExhausted, "this host holds ", held,
                 " keys, which is its limits.keys; claim some, or ask for shorter lifetimes");
  }
  if (const size_t waiting = CountOf(unclaimed_by_app_, std::pair(peer, quota.share.app));
      waiting >= quota.share.Of(quota.per_peer)) {
    return Error(Reason::kResourceExhausted, waiting,
                 " of your keys are waiting for this label's application, which is its share of "
                 "this host's limits.keys_per_peer; claim some, or ask for shorter lifetimes");
  }
  return CheckShare(quota.share, quota.in_all, 1);
}

Status KeyCounts::CheckShare(const Share& share, size_t in_all, size_t more) const {
  const size_t held = CountOf(held_by_app_, share.app);
  if (held + more <= share.Of(in_all)) return {};
  return Error(Reason::kResourceExhausted, "this host holds ", held,
               " keys for this label's application, whose share of limits.keys is ",
               share.Of(in_all), "; claim some, or ask for shorter lifetimes");
}

Error NoSuchKey(const KeyId& id, const Claim& claim) {
  return Error(Reason::kNotFound, "there is no key ", id.ToHex(), " with the label ",
               Quoted(claim.label),
               " from this peer; it has expired or been claimed, or the peer or label is wrong");
}

}  // namespace pqkx::server
