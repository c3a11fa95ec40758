#pragma once

#include "core/handshake/primitives.h"
#include "pqkx/identity.h"

namespace pqkx::server::replica {

// Authenticates records with keys that come from the host's identity, and binds each to its name.
// While the identity changes a replica has several, and any one that two replicas share will do.
class Mac {
 public:
  // The first is the one in use. True if that is news.
  bool SetIdentities(const std::vector<Identity>& identities);
  const std::vector<Fingerprint>& fingerprints() const { return fingerprints_; }

  std::string Tag(std::string_view name, std::string body) const;

  struct Verified {
    std::string body;
    bool lasts;  // It will still pass once this replica has only the identity in use.
  };
  std::optional<Verified> Verify(std::string_view name, const std::string& value) const;

  // A key that depends on both the identity and `random`.
  noise::Key Mix(ByteView random) const;

 private:
  std::vector<Fingerprint> fingerprints_;
  std::vector<noise::Key> keys_;
};

}  // namespace pqkx::server::replica
