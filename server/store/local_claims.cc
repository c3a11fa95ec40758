// How keys enter a LocalStore, and leave it.
#include "server/store/local_store.h"

namespace pqkx::server {

void LocalStore::Put(const PeerId& peer, std::string label, Key key, Quota quota,
                     async::Callback<Status> done) {
  if (!queue_.health()) return done(queue_.health());
  const Result<Pair*> pair = FindToWrite(peer);
  if (!pair) return done(pair.error());
  const StoredPeer& from = (*pair)->peer;
  const Status room = keys_.counts().CheckRoom(peer, label, quota, held_.OfOthers(from));
  if (!room) return done(room);
  if (keys_.Find(from, key.id)) {
    return done(Error(Reason::kAlreadyExists, "key ", key.id.ToHex(), " is stored already"));
  }
  keys_.Set(from, key.id,
            {std::move(label), std::move(key.secret), key.expires, KeyCounts::AppOf(quota.share)});
  WipeExpired();
  queue_.Sync([this, from, id = key.id, done = std::move(done)](const Status& synced) {
    if (!synced && keys_.Find(from, id)) keys_.Erase(from, id, Missing::kNotHeld);
    done(synced);
  });
}

void LocalStore::Take(const PeerId& peer, Claim claim,
                      async::Callback<Result<std::vector<Key>>> done) {
  WipeExpired();
  const Pair* const pair = Find(peer);
  if (!pair) return done(NoSuchKey(claim.ids.front(), claim, Missing::kNotHeld));
  if (queue_.writes() && !queue_.health() && !claim.keep) return done(queue_.health().error());
  std::vector<bool> is_repeat;
  Result<std::vector<Key>> keys = TakeAll(pair->peer, claim, is_repeat);
  WipeExpired();
  // A disk that could not be read may well have the key.
  if (!keys && !queue_.writes() && !queue_.health()) return done(queue_.health().error());
  // An application takes kNotFound as final, and throws its message away.
  for (auto [next, end] = pairs_.equal_range(peer); !keys && next != end; ++next) {
    const Pair& other = next->second;
    const auto has = [&](const KeyId& id) {
      return static_cast<bool>(Peek(other.peer, id, claim));
    };
    if (!other.withheld || std::ranges::none_of(claim.ids, has)) continue;
    return done(Error(Reason::kUnavailable,
                      "the key is withheld, since the record of the push that named the peer's "
                      "identity is lost; put that back, or name the identity in the peer's file"));
  }
  if (!keys || claim.keep || !queue_.writes()) return done(std::move(keys));

  queue_.Sync([this, from = pair->peer, suspensions = pair->suspensions, claim = std::move(claim),
               is_repeat = std::move(is_repeat),
               taken = std::make_shared<std::vector<Key>>(*std::move(keys)),
               done = std::move(done)](const Status& synced) {
    const Pair* const same = Find(from);
    if (synced && same && same->suspensions == suspensions) return done(std::move(*taken));
    // Nobody has seen these keys, so they wait for another claim.
    for (size_t i = 0; same && i < taken->size(); ++i) {
      Key& key = (*taken)[i];
      if (is_repeat[i]) continue;
      keys_.Set(from, key.id,
                {claim.label, std::move(key.secret), key.expires, KeyCounts::AppOf(claim.share)});
    }
    WipeExpired();
    done(synced ? Error(Reason::kUnavailable, "the peer is no longer served") : synced.error());
  });
}

Result<std::vector<Key>> LocalStore::TakeAll(const StoredPeer& peer, const Claim& claim,
                                             std::vector<bool>& is_repeat) {
  std::vector<Key> keys;
  // A lone key is checked as it is spent, which spares an instant one a walk down its tree.
  if (claim.keep || claim.ids.size() > 1) {
    for (const KeyId& id : claim.ids) keys.push_back(PQKX_TRY(Peek(peer, id, claim)));
    if (claim.keep) return keys;
    keys.clear();
  }
  PQKX_TRY(CheckRoomToClaim(peer, claim));
  for (const KeyId& id : claim.ids) {
    const WaitingKeys::Entry* const entry = keys_.Find(peer, id);
    is_repeat.push_back(entry && !entry->claimed_by.empty());
    keys.push_back(PQKX_TRY(Spend(peer, id, claim)));
  }
  return keys;
}

Status LocalStore::CheckRoomToClaim(const StoredPeer& peer, const Claim& claim) {
  PQKX_TRY(ShowRefusal(*Find(peer), held_.CheckRoomToTake(peer, claim)));
  // An instant key takes no room until it is kept for a repeated claim.
  if (claim.request_id.empty()) return {};
  const size_t more = std::ranges::count_if(claim.ids, [&](const KeyId& id) {
    return !keys_.Find(peer, id) && held_.HasTreeLike(peer, id);
  });
  if (more == 0) return {};
  if (const size_t held = keys_.counts().total(); held + more > claim.limit) {
    return Error(Reason::kResourceExhausted, "this host holds ", held,
                 " keys, and its limits.keys leaves no room to keep these for a repeated claim; "
                 "try again, or leave out request_id");
  }
  return keys_.counts().CheckShare(claim.share, claim.limit, more);
}

Result<Key> LocalStore::Peek(const StoredPeer& peer, const KeyId& id, const Claim& claim) const {
  const WaitingKeys::Entry* const entry = keys_.Find(peer, id);
  if (!entry) {
    std::optional<Key> key = held_.Peek(peer, id, claim.label, executor_.Now());
    if (!key) return NoSuchKey(id, claim, held_.WhyNot(peer, id));
    return *std::move(key);
  }
  if (entry->label != claim.label) return NoSuchKey(id, claim, Missing::kNotValid);
  if (!entry->claimed_by.empty() && (claim.keep || entry->claimed_by != claim.request_id)) {
    return NoSuchKey(id, claim, Missing::kSpent);
  }
  return Key{id, entry->secret.Clone(), entry->expires};
}

Result<Key> LocalStore::Spend(const StoredPeer& peer, const KeyId& id, const Claim& claim) {
  const async::Time now = executor_.Now();
  const WaitingKeys::Entry* const entry = keys_.Find(peer, id);
  std::optional<Key> instant = entry ? std::nullopt : held_.Take(peer, id, claim.label, now);
  Key key = instant ? *std::move(instant) : PQKX_TRY(Peek(peer, id, claim));
  if (claim.request_id.empty()) {
    if (entry) keys_.Erase(peer, id, Missing::kSpent);
  } else if (!entry || entry->claimed_by.empty()) {
    keys_.Set(peer, id,
              {claim.label, key.secret.Clone(), key.expires,
               entry ? entry->app : KeyCounts::AppOf(claim.share), claim.request_id,
               now + kRepeatWindow});
  }
  return key;
}

}  // namespace pqkx::server
