// A LocalStore's peers, trees, rotations and notes. Its claims are in local_claims.cc.
#include "server/store/local_store.h"

#include <utility>

namespace pqkx::server {
namespace {

// Long enough for someone to put back the files that named a peer.
constexpr std::chrono::days kStrangersStayFor{31};
constexpr std::chrono::seconds kPeersAreKnownWithin{10};
constexpr std::chrono::minutes kRefusalShownFor{5};

// The flags of a peer's record.
constexpr uint64_t kUsedNext = 1;
constexpr uint64_t kCoversFile = 2;
constexpr uint64_t kHandedOver = 4;

auto FindInUse(auto& pairs, const PeerId& peer) -> decltype(&pairs.begin()->second) {
  for (auto next = pairs.lower_bound(peer); next != pairs.end() && next->first == peer; ++next) {
    if (!next->second.withheld) return &next->second;
  }
  return nullptr;
}

}  // namespace

LocalStore::LocalStore(async::Executor& executor, Monitor& monitor, Disk* disk,
                       Result<Disk::Contents> contents)
    : executor_(executor), lasts_(true), queue_(executor, &monitor, disk) {
  if (!contents) {
    queue_.Break(contents.error());
    return;
  }
  const bool is_copy = queue_.Resume(*contents);
  Load(std::move(contents->records));
  for (auto& [id, pair] : pairs_) {
    if (is_copy) {  // The original may have gone on to use any leaf, and to rotate.
      const std::vector<OwnTree> before = pair.trees.own;
      for (OwnTree& tree : pair.trees.own) {
        if (std::exchange(tree.state, OwnTree::State::kGivenUp) != OwnTree::State::kGivenUp) {
          tree.reserved = KeyTree::kLeaves;
        }
      }
      pair.own.Match(before, pair.trees.own, std::nullopt);
      SetRotation(pair, std::nullopt);
    }
    pair.synced_trees = pair.trees;  // A copy is found to be one again, until that is written.
  }
  if (is_copy) {
    monitor.Log(Monitor::Level::kWarning,
                "the key store has been copied or restored, so it makes no instant key until the "
                "next rotation, and may give out a key that has been claimed before");
  }
  strangers_timer_.Set(executor.Now() + kPeersAreKnownWithin, [this] { DropStrangers(); });
  WipeExpired();
}

// A record comes after those to which it refers, since it got its name later.
void LocalStore::Load(Disk::Records records) {
  std::map<Disk::Name, Pair*> by_record;
  for (auto& [name, bytes] : records) {
    RecordReader record(bytes.Expose());
    const auto kind = static_cast<RecordKind>(record.Number());
    if (kind == RecordKind::kNote) {
      std::string note = record.Text();
      notes_.emplace(std::move(note), Note{name, SecretBytes(record.rest())});
    } else if (kind == RecordKind::kPeer) {
      by_record[name / WriteQueue::kNameStep] = &LoadPair(name, record);
    } else if (kind == RecordKind::kPassedOver) {
      held_.LoadPassedOver(name, record);
    } else if (kind != RecordKind::kClock) {
      if (Pair* pair = by_record[record.Number()]) LoadPartOf(*pair, kind, name, record);
    }
    bytes = {};
  }
}

void LocalStore::LoadPartOf(Pair& pair, RecordKind kind, Disk::Name name, RecordReader& record) {
  if (kind == RecordKind::kKey) {
    keys_.Load(pair.peer, name, record, executor_.Now());
  } else if (kind == RecordKind::kOwnTree) {
    pair.trees.own.push_back(pair.own.Load(name, record));
  } else if (kind == RecordKind::kHeldTree) {
    if (const auto open = held_.Load(pair.peer, name, record)) pair.trees.held.push_back(*open);
  } else if (kind == RecordKind::kRotation) {
    const async::Time expires = queue_.FromStoreTime(record.Number());
    const async::Time since = expires - std::chrono::milliseconds(record.Number());
    pair.rotation = KeptRotation::Of(record.rest(), std::min(since, executor_.Now()), expires);
    pair.rotation_record = name;
    rotations_by_expiry_.emplace(expires, &pair);
  }
}

LocalStore::Pair& LocalStore::LoadPair(Disk::Name name, RecordReader& record) {
  Pair& pair = Add(record.Text(), name);
  pair.has_record = true;
  pair.trees.ends_at = queue_.FromStoreTime(record.Number());
  if (pair.trees.ends_at != async::kNever) ++pairs_with_an_end_;
  Identities& identities = pair.identities;
  const uint64_t flags = record.Number();
  pair.handed_over = (flags & kHandedOver) != 0;
  identities.used_next = (flags & kUsedNext) != 0;
  if ((flags & kCoversFile) != 0) record.Fixed(identities.covered.emplace());
  record.Fixed(identities.first);
  if (!record.rest().empty()) record.Fixed(identities.next.emplace());
  pair.withheld = identities.covered.has_value();
  return pair;
}

void LocalStore::Save(Pair& pair) {
  pair.has_record = true;
  RecordWriter record(RecordKind::kPeer);
  record.Text(pair.name).Number(queue_.ToStoreTime(pair.trees.ends_at));
  const auto& [first, next, used_next, covered] = pair.identities;
  record.Number((used_next ? kUsedNext : 0) | (covered ? kCoversFile : 0) |
                (pair.handed_over ? kHandedOver : 0));
  if (covered) record.Fixed(*covered);
  record.Fixed(first);
  if (next) record.Fixed(*next);
  queue_.Set(pair.peer.name, record);
}

LocalStore::Mark LocalStore::MarkOf(const Fingerprint& identity) {
  Mark mark;
  std::copy_n(identity.bytes.begin(), mark.size(), mark.begin());
  return mark;
}

LocalStore::Identities LocalStore::IdentitiesOf(const config::Peer& peer) {
  Identities identities{.first = MarkOf(peer.fingerprint)};
  if (peer.next_fingerprint) identities.next = MarkOf(*peer.next_fingerprint);
  return identities;
}

LocalStore::Pair& LocalStore::Add(const std::string& name, Disk::Name record) {
  return pairs_
      .emplace(std::piecewise_construct, std::tuple(PeerIdOf(name)),
               std::forward_as_tuple(queue_, name, record))
      ->second;
}

LocalStore::Pair* LocalStore::Find(const PeerId& peer) { return FindInUse(pairs_, peer); }

const LocalStore::Pair* LocalStore::Find(const PeerId& peer) const {
  return FindInUse(pairs_, peer);
}

LocalStore::Pair* LocalStore::Find(const StoredPeer& peer) {
  Pair* const pair = Find(peer.id);
  return pair && pair->peer.name == peer.name ? pair : nullptr;
}

Result<LocalStore::Pair*> LocalStore::FindToWrite(const PeerId& peer) {
  WipeExpired();
  Pair* const pair = Find(peer);
  if (!pair) return Error(Reason::kUnavailable, "this host has dropped the peer");
  if (!pair->has_record) Save(*pair);
  return pair;
}

// The node has the same rule, but cannot apply it to what changed while the daemon was stopped.
bool LocalStore::Identities::Continues(const Identities& earlier) const {
  return first == earlier.next ||
         (first == earlier.first && (!earlier.used_next || next == earlier.next));
}

// A store that hands its keys to replicas hears of no file, and so admits a withheld pair here.
void LocalStore::Know(const config::Peer& peer) {
  const Pair* const pair = Find(PeerIdOf(peer.name));
  if (!pair) return KnowFile(peer, peer);
  Identities identities = IdentitiesOf(peer);
  identities.covered = pair->identities.covered;
  Follow(peer.name, identities);
}

void LocalStore::KnowFile(const config::Peer& file, const config::Peer& in_force) {
  Identities identities = IdentitiesOf(in_force);
  if (identities != IdentitiesOf(file)) identities.covered = MarkOf(file.fingerprint);
  Admit(file.name, identities);
}

// If a pushed identity is not in force at a start, though the file is as it was, the record of the
// push has been lost. That is no command, so the keys wait for the identity, as a stranger's do.
void LocalStore::Admit(const std::string& name, const Identities& identities) {
  Pair& in_use = Follow(name, identities);
  Pair* returned = nullptr;
  for (auto [next, end] = pairs_.equal_range(in_use.peer.id); next != end;) {
    Pair& pair = next++->second;
    if (!pair.withheld) continue;
    const Identities& old = pair.identities;
    const bool is_same_file = old.covered == identities.covered.value_or(identities.first);
    const bool is_now_next = identities.next == (old.used_next ? *old.next : old.first);
    if (identities.Continues(old) || (is_same_file && is_now_next)) {
      returned = &pair;
    } else if (!is_same_file) {
      Erase(pair);
    }
  }
  if (!returned || in_use.has_record) return;  // Two pairs' trees cannot be merged.
  Erase(in_use);
  returned->withheld = false;
  if (!identities.Continues(returned->identities)) {
    SetIdentities(*returned, {identities.first, identities.next, /*used_next=*/true});
  }
  Follow(name, identities);
}

LocalStore::Pair& LocalStore::Follow(const std::string& name, Identities identities) {
  Pair* pair = Find(PeerIdOf(name));
  if (pair && !identities.Continues(pair->identities)) Erase(*std::exchange(pair, nullptr));
  if (!pair) pair = &Add(name, queue_.NewName());
  pair->known = true;
  const Identities& old = pair->identities;
  if (identities.first == old.first && identities.next == old.next) {
    identities.used_next |= old.used_next;
  }
  SetIdentities(*pair, identities);
  return *pair;
}

void LocalStore::SetIdentities(Pair& pair, const Identities& identities) {
  if (std::exchange(pair.identities, identities) != identities && pair.has_record) Save(pair);
}

std::vector<std::pair<std::string, LocalStore::Identities>> LocalStore::KnownPeers() const {
  std::vector<std::pair<std::string, Identities>> peers;
  for (const auto& [id, pair] : pairs_) {
    if (pair.known) peers.emplace_back(pair.name, pair.identities);
  }
  return peers;
}

void LocalStore::Proved(const PeerId& peer, const Fingerprint& identity) {
  Pair* const pair = Find(peer);
  if (!pair || pair->identities.used_next || MarkOf(identity) != pair->identities.next) return;
  pair->identities.used_next = true;
  if (pair->has_record) Save(*pair);
}

void LocalStore::Suspend(const PeerId& peer) {
  if (Pair* const pair = Find(peer)) ++pair->suspensions;
}

void LocalStore::Drop(const PeerId& peer) {
  while (!closed_ && Holds(peer)) Erase(pairs_.find(peer)->second);
}

void LocalStore::Forget(const PeerId& peer) {
  if (Pair* const pair = Find(peer); pair && !closed_) Erase(*pair);
}

void LocalStore::Erase(Pair& pair) {
  keys_.Drop(pair.peer);
  held_.Drop(pair.peer);
  pair.own.Match(pair.trees.own, {}, std::nullopt);
  SetRotation(pair, std::nullopt);
  if (pair.trees.ends_at != async::kNever) --pairs_with_an_end_;
  if (pair.has_record) queue_.Erase(pair.peer.name);
  auto place = pairs_.lower_bound(pair.peer.id);
  while (&place->second != &pair) ++place;
  pairs_.erase(place);
}

void LocalStore::Close() {
  closed_ = true;
  strangers_timer_.Cancel();
  queue_.RecordTime();
}

// No command removed these, but open trees would never expire. The wait is kept as a suspension's
// is, so that a restart does not begin it again.
void LocalStore::DropStrangers() {
  const async::Time now = executor_.Now();
  for (auto next = pairs_.begin(); next != pairs_.end();) {
    Pair& pair = next++->second;
    if (pair.known) continue;
    strangers_timer_.Set(now + std::chrono::hours(1), [this] { DropStrangers(); });
    if (pair.trees.ends_at == async::kNever) {
      SetEnd(pair, now + kStrangersStayFor);
      pair.synced_trees.ends_at = pair.trees.ends_at;  // So that the peer's return clears it.
    } else if (pair.trees.ends_at <= now && Unclaimed(pair.peer.id) == 0) {
      Erase(pair);
    }
  }
  WipeExpired();
}

void LocalStore::SetEnd(Pair& pair, async::Time ends_at) {
  if (pair.trees.ends_at == ends_at) return;
  if (pair.trees.ends_at == async::kNever) ++pairs_with_an_end_;
  if (ends_at == async::kNever) --pairs_with_an_end_;
  pair.trees.ends_at = ends_at;
  Save(pair);
}

Status LocalStore::ShowRefusal(const Pair& pair, Status room) {
  if (!room) last_refusal_ = {executor_.Now(), "peer " + pair.name + ": " + room.error().message()};
  return room;
}

Status LocalStore::CheckRoomForTree(const PeerId& peer, const Quota& quota) {
  WipeExpired();
  const Pair* const pair = Find(peer);
  return pair ? ShowRefusal(*pair, held_.CheckRoomForTree(pair->peer, quota)) : Status();
}

// A tree that cannot be written yet is still held, since refusing it would stop the rotating key.
void LocalStore::Plant(const PeerId& peer, PlantedTree tree, Quota quota,
                       async::Callback<Status> done) {
  const Result<Pair*> pair = FindToWrite(peer);
  if (!pair) return done(pair.error());
  if (const Status room = CheckRoomForTree(peer, quota); !room) return done(room);
  held_.Plant((*pair)->peer, std::move(tree));
  WipeExpired();
  queue_.Sync([done = std::move(done)](const Status& /*health says so*/) { done({}); });
}

PairTrees LocalStore::OpenTrees(const PeerId& peer) const {
  const Pair* const pair = Find(peer);
  return pair ? pair->synced_trees : PairTrees();
}

void LocalStore::ChangeTrees(const PeerId& peer, TreeChange change, Quota quota,
                             async::Callback<Status> done) {
  if (!lasts_) return done(Error(Reason::kFailedPrecondition, "the key store does not last"));
  if (!queue_.health()) return done(queue_.health());
  const Result<Pair*> found = FindToWrite(peer);
  if (!found) return done(found.error());
  Pair& pair = **found;
  for (const TreeEnd& end : change.end) held_.End(pair.peer, end, executor_.Now());
  if (change.hold && (!CheckRoomForTree(peer, quota) ||
                      held_.HasTreeLike(pair.peer, change.hold->root.rotation))) {
    change.hold.reset();
  }
  if (change.ends_at) SetEnd(pair, *change.ends_at);
  const std::vector<OwnTree> before = pair.trees.own;
  pair.trees.Apply(change);
  pair.own.Match(before, pair.trees.own, std::move(change.plant));
  if (change.hold) held_.Hold(pair.peer, *std::move(change.hold));
  WipeExpired();
  SyncTrees(pair, std::move(done));
}

void LocalStore::SyncTrees(const Pair& pair, async::Callback<Status> done) {
  queue_.Sync(
      [this, peer = pair.peer, trees = pair.trees, done = std::move(done)](const Status& synced) {
        Pair* const same = Find(peer);
        if (!same) return done(Error(Reason::kUnavailable, "this host has dropped the peer"));
        if (synced) same->synced_trees = trees;
        done(synced);
      });
}

void LocalStore::Reserve(const PeerId& peer, const TreeName& tree, uint32_t count,
                         async::Callback<Result<LeafBlock>> done) {
  if (!queue_.health()) return done(queue_.health().error());
  Pair* const pair = Find(peer);
  const std::span<OwnTree> own = pair ? pair->trees.own : std::span<OwnTree>();
  const auto found = std::ranges::find(own, tree, &OwnTree::name);
  if (found == own.end() || found->state != OwnTree::State::kInUse ||
      found->reserved == KeyTree::kLeaves) {
    return done(Error(Reason::kFailedPrecondition, "the tree of instant keys has no leaves left"));
  }
  const auto block = std::make_shared<LeafBlock>(pair->own.Reserve(*found, count));
  SyncTrees(*pair, [block, done = std::move(done)](const Status& synced) {
    synced ? done(std::move(*block)) : done(synced.error());
  });
}

void LocalStore::KeepRotation(const PeerId& peer, std::optional<KeptRotation>&& rotation,
                              const async::Callback<Status>& done) {
  const Pair* const old = Find(peer);
  if (!queue_.writes() || !old || (!rotation && !old->rotation)) return done({});
  SetRotation(**FindToWrite(peer), std::move(rotation));
  WipeExpired();
  queue_.Sync(done);
}

void LocalStore::SetRotation(Pair& pair, std::optional<KeptRotation> rotation) {
  if (pair.rotation) {
    rotations_by_expiry_.erase({pair.rotation->expires, &pair});
    queue_.Erase(pair.rotation_record);
  }
  pair.rotation = std::move(rotation);
  if (!pair.rotation) return;
  const auto& [secret, since, expires] = *pair.rotation;
  if (pair.rotation_record == 0) pair.rotation_record = queue_.NewName();
  rotations_by_expiry_.emplace(expires, &pair);
  queue_.Set(pair.rotation_record, RecordWriter(RecordKind::kRotation)
                                       .Number(pair.peer.name / WriteQueue::kNameStep)
                                       .Number(queue_.ToStoreTime(expires))
                                       .Number((expires - since) / std::chrono::milliseconds(1))
                                       .Secret(secret.Expose()));
}

std::optional<KeptRotation> LocalStore::RotationOf(const PeerId& peer) const {
  const Pair* const pair = Find(peer);
  if (!pair || !pair->rotation || pair->rotation->expires <= executor_.Now()) return std::nullopt;
  const auto& [secret, since, expires] = *pair->rotation;
  return KeptRotation::Of(secret.Expose(), since, expires);
}

KeyStore::TreeCounts LocalStore::CountTrees(const PeerId& peer) const {
  const Pair* const pair = Find(peer);
  return pair ? held_.Counts(pair->peer) : TreeCounts();
}

ByteView LocalStore::FindNote(std::string_view name) const {
  const auto found = notes_.find(name);
  return found == notes_.end() ? ByteView() : found->second.text.Expose();
}

void LocalStore::KeepNote(std::string name, SecretBytes note, async::Callback<Status> done) {
  const auto old = notes_.extract(name);
  const Disk::Name record = old ? old.mapped().record : queue_.NewName();
  if (note.empty()) {
    queue_.Erase(record);
  } else {
    queue_.Set(record, RecordWriter(RecordKind::kNote).Text(name).Secret(note.Expose()));
    notes_.emplace(std::move(name), Note{record, std::move(note)});
  }
  queue_.Sync(std::move(done));
}

std::vector<std::string> LocalStore::Problems() const {
  std::vector<std::string> problems;
  if (const Status disk = queue_.CheckLately(); !disk) problems.push_back(disk.error().message());
  if (last_refusal_ && executor_.Now() < last_refusal_->first + kRefusalShownFor) {
    problems.push_back(last_refusal_->second);
  }
  return problems;
}

// Also sets the timer for the next.
void LocalStore::WipeExpired() {
  const async::Time now = executor_.Now();
  const auto next_rotation = [this] {
    return rotations_by_expiry_.empty() ? async::kNever : rotations_by_expiry_.begin()->first;
  };
  keys_.WipeExpired(now);
  held_.WipeExpired(now);
  while (next_rotation() <= now) SetRotation(*rotations_by_expiry_.begin()->second, {});

  const async::Time next = std::min({keys_.NextExpiry(), held_.NextExpiry(), next_rotation()});
  queue_.KeepTime(next != async::kNever || pairs_with_an_end_ > 0);
  if (std::exchange(next_expiry_, next) == next) return;
  next == async::kNever ? expiry_timer_.Cancel()
                        : expiry_timer_.Set(next, [this] { WipeExpired(); });
}

}  // namespace pqkx::server
