#pragma once

#include "server/node/key_store.h"

namespace pqkx::server {

struct WaitingKey {
  std::string label;
  SecretBytes secret;
  async::Time expires;
  std::optional<std::string> app;
  std::string claimed_by;          // A request id. Empty while the key is unclaimed.
  async::Time wiped_at = expires;  // Or the end of the window for repeating a claim.
};

// A copy of all that a store could give out for one peer, for another store to take over.
struct Handover {
  struct Subtree {
    KeyTree::Span span;
    SecretBytes top;
  };
  struct Tree {
    TreeName name;
    std::chrono::seconds claim_window;  // Only while it is open.
    async::Time expires;                // Never, while it is open.
    std::vector<Subtree> subtrees;      // Of the unclaimed leaves, lowest first.
  };

  std::vector<std::pair<KeyId, WaitingKey>> keys;
  std::vector<Tree> trees;
  bool used_next = false;  // Some may come from the peer's next identity.
};

// What a replica needs of the store on its own disk. Know and Drop are as a KeyStore's.
class OwnStore : public Notes {
 public:
  virtual void Know(const config::Peer& peer) = 0;
  virtual void Drop(const PeerId& peer) = 0;
  virtual bool Holds(const PeerId& peer) const = 0;

  // Durably notes that another store may give out the peer's keys, so that this one never will.
  virtual void BeginHandover(const PeerId& peer, async::Callback<Status> done) = 0;
  virtual Handover HandOver(const PeerId& peer) const = 0;
};

}  // namespace pqkx::server
