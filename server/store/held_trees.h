#pragma once

#include <ranges>

#include "server/node/own_store.h"
#include "server/store/stored_peer.h"
#include "server/store/write_queue.h"

namespace pqkx::server {

// A LocalStore's copies of the trees from which peers make instant keys. A tree has one record, and
// one more for each subtree that claims have passed over. So a claim in order rewrites one record,
// and any other a few small ones.
class HeldTrees {
 public:
  // For each of limits.keys. A million keys leave at most half a million, in the worst order.
  static constexpr size_t kPassedOverForEachKey = 8;

  HeldTrees(WriteQueue& queue, Fates& fates) : queue_(queue), fates_(fates) {}

  // Returns the tree's name if it is open. Its passed-over subtrees must come next.
  std::optional<TreeName> Load(const StoredPeer& peer, Disk::Name name, RecordReader& record);
  void LoadPassedOver(Disk::Name name, RecordReader& record);

  Status CheckRoomForTree(const StoredPeer& peer, const KeyStore::Quota& quota) const;
  bool HasTreeLike(const StoredPeer& peer, const KeyId& rotation) const;
  void Plant(const StoredPeer& peer, PlantedTree tree);
  void Hold(const StoredPeer& peer, NewTree tree);
  void End(const StoredPeer& peer, const TreeEnd& end, async::Time now);
  void Drop(const StoredPeer& peer);
  void CopyTo(Handover& handover, const StoredPeer& peer) const;

  // Claims in the order of making always have room, so a store at its limit can be emptied.
  Status CheckRoomToTake(const StoredPeer& peer, const Claim& claim) const;
  std::optional<Key> Peek(const StoredPeer& peer, const KeyId& id, std::string_view label,
                          async::Time now) const;
  std::optional<Key> Take(const StoredPeer& peer, const KeyId& id, std::string_view label,
                          async::Time now);
  Missing WhyNot(const StoredPeer& peer, const KeyId& id) const;

  void WipeExpired(async::Time now);
  async::Time NextExpiry() const;

  KeyStore::TreeCounts Counts(const StoredPeer& peer) const;
  size_t OfOthers(const StoredPeer& peer) const { return trees_.size() - CountsOf(peer).trees; }

 private:
  struct Held {
    async::Time KeysExpire(async::Time now) const {
      return is_open() ? now + claim_window : expires;
    }
    bool is_open() const { return expires == async::kNever; }

    StoredPeer peer;
    Disk::Name name;
    TreeName tree_name;
    std::chrono::seconds claim_window;  // Only while it is open.
    async::Time expires;
    KeyTree tree;
  };
  struct OfPeer {
    size_t trees = 0;
    size_t passed_over = 0;
    uint64_t claimed = 0;
  };
  // By the peer's name, and how the ids of its keys start.
  using Trees = std::multimap<std::pair<Disk::Name, KeyId>, Held>;

  static auto TreesFor(auto& trees, const StoredPeer& peer, const KeyId& id) {
    const auto [first, last] = trees.equal_range({peer.name, KeyTree::StartOf(id)});
    return std::ranges::subrange(first, last);
  }
  OfPeer CountsOf(const StoredPeer& peer) const;
  Trees::iterator Insert(Held held);
  void Erase(Trees::iterator place);
  void Save(const Held& held);
  void SavePassedOver(const Held& held, uint32_t from, uint32_t to);
  void ErasePassedOver(const Held& held, uint32_t from);
  void Recount(const Held& held, size_t passed_over_before, size_t after);

  WriteQueue& queue_;
  Fates& fates_;
  Trees trees_;
  std::map<std::pair<async::Time, Disk::Name>, Trees::iterator> by_expiry_;
  std::map<Disk::Name, OfPeer> peers_;
  size_t passed_over_ = 0;
  Held* loading_ = nullptr;
};

}  // namespace pqkx::server
