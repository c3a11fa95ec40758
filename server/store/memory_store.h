#pragma once

#include <map>
#include <set>
#include <tuple>

#include "server/node/key_store.h"

namespace pqkx::server {

// Keeps keys in this process alone, and wipes each when its time is over.
class MemoryStore final : public KeyStore {
 public:
  explicit MemoryStore(async::Executor& executor) : executor_(executor), timer_(executor) {}

  void Put(const Fingerprint& peer, std::string label, Key key, Quota quota,
           async::Callback<Status> done) override;
  void Take(const Fingerprint& peer, Claim claim, async::Callback<Result<Key>> done) override;
  void Drop(const Fingerprint& peer) override;
  size_t Unclaimed(const Fingerprint& peer) const override;

 private:
  using Name = std::pair<Fingerprint, KeyId>;

  struct Entry {
    std::string label;
    SecretBytes secret;
    async::Time expires;
    async::Time wiped_at;    // `expires`, or the end of the window for repeating a claim.
    std::string claimed_by;  // A request id. Empty while the key is unclaimed.
  };

  Status Insert(const Name& name, Entry entry, Quota quota);
  Result<Key> Find(const Name& name, const Claim& claim);
  void Erase(Name name);
  void CountClaimed(const Fingerprint& peer);
  void WipeExpired();

  async::Executor& executor_;
  async::Timer timer_;
  std::map<Name, Entry> entries_;
  std::set<std::pair<async::Time, Name>> by_wipe_time_;
  std::map<Fingerprint, size_t> unclaimed_;
};

}  // namespace pqkx::server
