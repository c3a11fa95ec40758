#pragma once

#include <map>
#include <set>
#include <tuple>

#include "server/node/key_counts.h"
#include "server/store/tree_store.h"

namespace pqkx::server {

// Keeps keys in this process alone, and wipes each when its time is over.
class MemoryStore final : public KeyStore {
 public:
  explicit MemoryStore(async::Executor& executor) : executor_(executor), timer_(executor) {}

  void Put(const PeerId& peer, std::string label, Key key, Quota quota,
           async::Callback<Status> done) override;
  void Plant(const PeerId& peer, PlantedTree tree, Quota quota,
             async::Callback<Status> done) override;
  void Take(const PeerId& peer, Claim claim,
            async::Callback<Result<std::vector<Key>>> done) override;
  void Drop(const PeerId& peer) override;
  size_t Unclaimed(const PeerId& peer) const override { return counts_.Unclaimed(peer); }
  TreeCounts CountTrees(const PeerId& peer) const override { return trees_.Counts(peer); }

 private:
  using Name = std::pair<PeerId, KeyId>;

  struct Entry {
    std::string label;
    SecretBytes secret;
    async::Time expires;
    async::Time wiped_at;    // `expires`, or the end of the window for repeating a claim.
    std::string claimed_by;  // A request id. Empty while the key is unclaimed.
    std::optional<std::string> app;
  };

  Status CheckRoomToRepeat(const PeerId& peer, const Claim& claim) const;
  Result<std::vector<Key>> TakeAll(const PeerId& peer, const Claim& claim);
  bool Holds(const Name& name, const Claim& claim) const;
  std::optional<Key> TakeOne(const Name& name, const Claim& claim);
  void Insert(const Name& name, Entry entry, const Share& share);
  void TrimTrees(const PeerId& peer);
  void Erase(Name name);
  void WipeExpired();

  async::Executor& executor_;
  async::Timer timer_;
  std::map<Name, Entry> entries_;
  std::set<std::pair<async::Time, Name>> by_wipe_time_;
  KeyCounts counts_;
  TreeStore trees_;
};

}  // namespace pqkx::server
