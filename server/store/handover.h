#pragma once

#include "server/store/waiting_keys.h"

namespace pqkx::server {

// A copy of all that a LocalStore could give out for one peer, for another store to take over.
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

  std::vector<std::pair<KeyId, WaitingKeys::Entry>> keys;
  std::vector<Tree> trees;
  bool used_next = false;  // Some may come from the peer's next identity.
};

}  // namespace pqkx::server
