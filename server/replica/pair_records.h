#pragma once

#include "server/node/key_store.h"
#include "server/replica/cluster.h"

namespace pqkx::server::replica {

// Seals and opens the records that belong to a peer. A name may come to mean another host, and not
// at every replica at once, so each record says whose it is.
class PairRecords {
 public:
  explicit PairRecords(Cluster& cluster) : cluster_(cluster) {}

  // True if the peer, or one of its fingerprints, is new, or if it was suspended.
  bool Know(const config::Peer& peer);
  void Proved(const PeerId& peer, const Fingerprint& identity) {
    peers_.at(peer).proved = identity;
  }
  void Suspend(const PeerId& peer);
  void Forget(const PeerId& peer) { peers_.erase(peer); }

  // From now on its records are as good as gone, and in the end they are.
  void Delete(const PeerId& peer);

  // Null once it has been forgotten.
  const std::string* NameOf(const PeerId& peer) const;

  // Not if it is another host's, deleted, or sealed under a key that is gone. It may have expired.
  std::optional<Opened> Open(const PeerId& peer, const Record* record) const;

  // Lets a record from before the peer had its next fingerprint outlast the old one, also at a
  // replica that starts later.
  void AddFingerprints(const PeerId& peer, const std::string& name, const Opened& opened);

  // A peer, for as long as it is served. Take it before the first wait, in which its name may
  // change hands.
  struct Life {
    PeerId peer;
    uint64_t number;
    Fingerprint proved;
    std::shared_ptr<const bool> deleted;
  };
  Life LifeOf(const PeerId& peer) const;

  // Fails once the peer is suspended or gone, even if it has come back.
  Status CheckServed(const Life& life) const;

  // The same, and also unless the replica serves.
  Status CheckUsable(const Life& life) const;

  // A record that is about to be written. Take it just before, since it refers to a sealing key.
  struct Draft {
    std::string Seal(std::string_view name, ByteView secret = {}) const {
      return key->Seal(name, facts, secret);
    }

    const SealingKey* key;
    records::Facts facts;
  };
  Result<Draft> NewDraft(const Life& life, async::Time expires,
                         std::optional<SealingId> under = {}) const;

 private:
  struct Known {
    uint64_t life = 0;  // Zero while it is suspended.
    std::string name;
    Fingerprint proved;
    std::vector<Fingerprint> now;
    std::set<Fingerprint> ever;
    std::shared_ptr<bool> deleted = std::make_shared<bool>(false);
  };

  bool AddMissing(const PeerId& peer, records::Facts& facts) const;

  Cluster& cluster_;
  uint64_t lives_ = 0;
  std::map<PeerId, Known> peers_;
  std::map<std::string, Revision> dropped_;
};

}  // namespace pqkx::server::replica
