#pragma once

#include "server/node/key_store.h"
#include "server/replica/cluster.h"

namespace pqkx::server::replica {

// Seals and opens the records that belong to a peer. A name may come to mean another host, and not
// at every replica at once, so each record says whose it is.
class PairRecords {
 public:
  explicit PairRecords(Cluster& cluster) : cluster_(cluster) {}

  // True if the peer, or one of its fingerprints, is new.
  bool Know(const config::Peer& peer);

  // From now on its records are as good as gone, and in the end they are.
  void Drop(const PeerId& peer);

  // Null once it has been dropped.
  const std::string* NameOf(const PeerId& peer) const;

  // Not if it is another host's, dropped, or sealed under a key that is gone. It may have expired.
  std::optional<Opened> Open(const PeerId& peer, const Record* record) const;

  // Fails unless the replica serves, and has the peer.
  Status CheckUsable(const PeerId& peer) const;

  // A record that is about to be written. Take it just before, since it refers to a sealing key.
  struct Draft {
    std::string Seal(std::string_view name, ByteView secret = {}) const {
      return key->Seal(name, facts, secret);
    }

    const SealingKey* key;
    records::Facts facts;
  };
  Result<Draft> NewDraft(const PeerId& peer, async::Time expires,
                         std::optional<SealingId> under = {}) const;

 private:
  struct Known {
    std::string name;
    std::vector<Fingerprint> now;
    std::set<Fingerprint> ever;
  };

  Cluster& cluster_;
  std::map<PeerId, Known> peers_;
  std::map<std::string, Revision> dropped_;
};

}  // namespace pqkx::server::replica
