#include "server/replica/pair_records.h"

#include <algorithm>

namespace pqkx::server::replica {

bool PairRecords::Know(const config::Peer& peer) {
  Known& known = peers_[PeerIdOf(peer.name)];
  const size_t before = known.ever.size();
  const bool begins = known.life == 0;
  if (begins) known.life = ++lives_;
  known.name = peer.name;
  known.now = peer.Fingerprints();
  known.ever.insert(known.now.begin(), known.now.end());
  return begins || known.ever.size() != before;
}

void PairRecords::Suspend(const PeerId& peer) {
  if (peers_.contains(peer)) peers_.at(peer).life = 0;
}

void PairRecords::Delete(const PeerId& peer) {
  const std::string* const name = NameOf(peer);
  if (name == nullptr) return;
  *peers_.at(peer).deleted = true;
  Ledger& ledger = cluster_.ledger;
  const auto drop = [&](const Record* record) {
    // A stopped replica may bring back the sealing key of one that no running replica can read.
    const bool unreadable = record != nullptr && cluster_.serving() && !cluster_.Awaits(*record) &&
                            !cluster_.ring.keys.contains(KeyRing::IdOf(*record));
    if (!unreadable && !Open(peer, record)) return;
    cluster_.outbox.Add(record->name, [&ledger, name = record->name, seen = record->modified] {
      const Record* const now = ledger.Find(name);
      if (now == nullptr || now->modified != seen) return Transaction();
      return Transaction{{Condition::Unchanged(name, now)}, {{name}}};
    });
    dropped_[record->name] = record->modified;
  };
  if (cluster_.outbox.empty()) {
    std::erase_if(dropped_, [&](const auto& entry) { return !ledger.Find(entry.first); });
  }
  for (const Folder& folder : {kKeys, kTrees, kOpenTrees}) {
    for (const Record& record : ledger.Under(folder.Of(*name))) drop(&record);
  }
  for (const Folder& folder : {kRotations, kOwnTrees}) drop(ledger.Find(folder / *name));
}

const std::string* PairRecords::NameOf(const PeerId& peer) const {
  const auto known = peers_.find(peer);
  return known == peers_.end() ? nullptr : &known->second.name;
}

std::optional<Opened> PairRecords::Open(const PeerId& peer, const Record* record) const {
  const auto known = peers_.find(peer);
  if (known == peers_.end() || record == nullptr) return std::nullopt;
  const auto dropped = dropped_.find(record->name);
  if (dropped != dropped_.end() && dropped->second == record->modified) return std::nullopt;
  std::optional<Opened> opened = cluster_.ring.Open(*record);
  if (!opened) return std::nullopt;
  // An identity inherits from those before it, but not from a next one, which may be withdrawn.
  const auto& names = opened->facts.fingerprints();
  const auto maker = std::ranges::find(names, opened->facts.proved());
  const auto inherits = [&](const Fingerprint& own) {
    return std::count(maker == names.end() ? names.begin() : maker, names.end(),
                      AsText(own.bytes)) > 0;
  };
  if (std::ranges::none_of(known->second.ever, inherits)) return std::nullopt;
  return opened;
}

void PairRecords::AddFingerprints(const PeerId& peer, const std::string& name,
                                  const Opened& opened) {
  if (records::Facts facts = opened.facts; !AddMissing(peer, facts)) return;
  cluster_.outbox.Add(name, [this, peer, name]() -> Transaction {
    const Record* const record = cluster_.ledger.Find(name);
    std::optional<Opened> now = Open(peer, record);
    if (!now || !AddMissing(peer, now->facts)) return {};
    const SealingKey& key = cluster_.ring.keys.at(KeyRing::IdOf(*record));
    return {{Condition::Unchanged(name, record)},
            {{name, key.Seal(name, now->facts, now->secret.Expose()), Write::kSameLease}}};
  });
}

bool PairRecords::AddMissing(const PeerId& peer, records::Facts& facts) const {
  const int before = facts.fingerprints().size();
  for (const Fingerprint& own : peers_.at(peer).now) {
    const std::string bytes(AsText(own.bytes));
    if (std::ranges::count(facts.fingerprints(), bytes) == 0) facts.add_fingerprints(bytes);
  }
  return facts.fingerprints().size() != before;
}

PairRecords::Life PairRecords::LifeOf(const PeerId& peer) const {
  const auto known = peers_.find(peer);
  if (known == peers_.end()) return {peer};
  return {peer, known->second.life, known->second.proved, known->second.deleted};
}

Status PairRecords::CheckServed(const Life& life) const {
  if (life.number != 0 && LifeOf(life.peer).number == life.number) return {};
  return Error(Reason::kUnavailable, "the peer is no longer served");
}

Status PairRecords::CheckUsable(const Life& life) const {
  return cluster_.serving() ? CheckServed(life) : OutOfStep();
}

Result<PairRecords::Draft> PairRecords::NewDraft(const Life& life, async::Time expires,
                                                 std::optional<SealingId> under) const {
  PQKX_TRY(CheckUsable(life));
  const auto key = cluster_.ring.keys.find(under.value_or(*cluster_.ring.current));
  if (key == cluster_.ring.keys.end()) return OutOfStep();
  Draft draft{&key->second};
  AddMissing(life.peer, draft.facts);
  draft.facts.set_expires(draft.key->Offset(expires));
  return draft;
}

}  // namespace pqkx::server::replica
