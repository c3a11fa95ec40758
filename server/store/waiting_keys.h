#pragma once

#include <set>

#include "server/node/own_store.h"
#include "server/store/stored_peer.h"
#include "server/store/write_queue.h"

namespace pqkx::server {

// A LocalStore's whole keys: those that handshakes made, and those kept for a repeated claim.
class WaitingKeys {
 public:
  using Entry = WaitingKey;

  WaitingKeys(WriteQueue& queue, Fates& fates) : queue_(queue), fates_(fates) {}

  void Load(const StoredPeer& peer, Disk::Name name, RecordReader& record, async::Time now);

  const Entry* Find(const StoredPeer& peer, const KeyId& id) const;

  // Replaces any of that id.
  void Set(const StoredPeer& peer, const KeyId& id, Entry entry);
  void Erase(const StoredPeer& peer, const KeyId& id, Missing fate);
  void Drop(const StoredPeer& peer);
  void CopyTo(Handover& handover, const StoredPeer& peer) const;

  void WipeExpired(async::Time now);
  async::Time NextExpiry() const;
  const KeyCounts& counts() const { return counts_; }

 private:
  using Place = std::pair<Disk::Name, KeyId>;  // The first is the peer's.
  struct Stored {
    StoredPeer peer;
    Disk::Name name;
    Entry entry;
  };

  void Insert(const KeyId& id, Stored stored);
  Disk::Name Remove(Place place);

  WriteQueue& queue_;
  Fates& fates_;
  std::map<Place, Stored> keys_;
  std::set<std::pair<async::Time, Place>> by_wipe_time_;
  KeyCounts counts_;
};

}  // namespace pqkx::server
