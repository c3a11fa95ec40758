// Where the keys that peers create wait, until an application claims them or they expire.
#pragma once

#include <string>

#include "common/async/executor.h"
#include "pqkx/identity.h"
#include "pqkx/keys.h"

namespace pqkx::server {

struct Key {
  KeyId id;
  SecretBytes secret;
  async::Time expires;
};

struct Claim {
  KeyId id;
  std::string label;
  std::string request_id;  // If not empty, the claim can be repeated for a while.
};

// Operations take effect in the order of their calls. A callback runs on the executor, either
// before its call returns or later.
class KeyStore {
 public:
  static constexpr std::chrono::seconds kRepeatWindow{30};

  struct Quota {
    size_t per_peer;  // Of unclaimed keys.
    size_t in_all;    // Counts those kept for a repeated claim too.
  };

  virtual ~KeyStore() = default;

  // kResourceExhausted past the quota: it never drops a key to make room.
  virtual void Put(const Fingerprint& peer, std::string label, Key key, Quota quota,
                   async::Callback<Status> done) = 0;

  // kNotFound unless the peer, the id and the label all match, and then the key stays in place.
  virtual void Take(const Fingerprint& peer, Claim claim, async::Callback<Result<Key>> done) = 0;

  // Wipes the peer's keys.
  virtual void Drop(const Fingerprint& peer) = 0;

  virtual size_t Unclaimed(const Fingerprint& peer) const = 0;
};

}  // namespace pqkx::server
