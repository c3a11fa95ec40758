#pragma once

#include "server/node/own_store.h"
#include "server/store/held_trees.h"
#include "server/store/own_trees.h"
#include "server/store/waiting_keys.h"

namespace pqkx::server {

// One daemon's keys. It holds them all in memory and decides there, and answers once its disk has
// caught up. Without a disk it is the store of keys = "memory".
class LocalStore : public KeyStore, public OwnStore {
 public:
  // Enough of a fingerprint to tell that a name has gone to another host.
  using Mark = std::array<uint8_t, 16>;

  // Whose keys a name stands for.
  struct Identities {
    bool Continues(const Identities& earlier) const;
    bool operator==(const Identities&) const = default;

    Mark first{};
    std::optional<Mark> next;
    bool used_next = false;
    std::optional<Mark> covered;  // The file's first, if these were pushed over the file's.
  };

  explicit LocalStore(async::Executor& executor) : executor_(executor), queue_(executor, {}, {}) {}

  // With an error for `contents`, it refuses whatever would need the disk.
  LocalStore(async::Executor& executor, Monitor& monitor, Disk* disk,
             Result<Disk::Contents> contents);

  bool lasts() const override { return lasts_; }
  Status CheckHealth() const override { return queue_.health(); }
  void Know(const config::Peer& peer) override;
  void KnowFile(const config::Peer& file, const config::Peer& in_force) override;
  void Proved(const PeerId& peer, const Fingerprint& identity) override;
  void Put(const PeerId& peer, std::string label, Key key, Quota quota,
           async::Callback<Status> done) override;
  Status CheckRoomForTree(const PeerId& peer, const Quota& quota) override;
  void Plant(const PeerId& peer, PlantedTree tree, Quota quota,
             async::Callback<Status> done) override;
  PairTrees OpenTrees(const PeerId& peer) const override;
  void ChangeTrees(const PeerId& peer, TreeChange change, Quota quota,
                   async::Callback<Status> done) override;
  void Reserve(const PeerId& peer, const TreeName& tree, uint32_t count,
               async::Callback<Result<LeafBlock>> done) override;
  void KeepRotation(const PeerId& peer, std::optional<KeptRotation>&& rotation,
                    const async::Callback<Status>& done) override;
  std::optional<KeptRotation> RotationOf(const PeerId& peer) const override;
  void Take(const PeerId& peer, Claim claim,
            async::Callback<Result<std::vector<Key>>> done) override;
  void Suspend(const PeerId& peer) override;
  void Drop(const PeerId& peer) override;
  void Forget(const PeerId& peer) override;
  size_t Unclaimed(const PeerId& peer) const override { return keys_.counts().Unclaimed(peer); }
  TreeCounts CountTrees(const PeerId& peer) const override;

  ByteView FindNote(std::string_view name) const override;
  void KeepNote(std::string name, SecretBytes note, async::Callback<Status> done) override;

  // The node drops each peer as it closes. After this, that wipes nothing.
  void Close();

  bool Holds(const PeerId& peer) const override { return pairs_.contains(peer); }
  void BeginHandover(const PeerId& peer, async::Callback<Status> done) override;
  Handover HandOver(const PeerId& peer) const override;
  void DropHandedOver();  // Before a daemon gives out this store's keys itself.

  // For a store whose disk could not be read, and the one that takes its place once it can.
  void StayClosed(const Error& why) { queue_.Break(why); }
  bool HoldsTimedTrees() const { return held_.NextExpiry() != async::kNever; }
  std::vector<std::pair<std::string, Identities>> KnownPeers() const;
  void Admit(const std::string& name, const Identities& identities);

  // As a WriteQueue's.
  void Sync(async::Callback<Status> done) { queue_.Sync(std::move(done)); }
  void Drain(async::Callback<Status> done) { queue_.Drain(std::move(done)); }

  // What it has lately had to refuse.
  std::vector<std::string> Problems() const;

 private:
  struct Pair {
    Pair(WriteQueue& queue, std::string name, Disk::Name record)
        : peer{PeerIdOf(name), record}, name(std::move(name)), own(queue, record) {}

    const StoredPeer peer;
    const std::string name;
    Identities identities;
    bool has_record = false;  // Not until something else of the pair's needs it.
    bool known = false;       // To this run of the daemon.
    bool withheld = false;    // Until its identities, which were pushed, are in force again.
    bool handed_over = false;
    uint64_t suspensions = 0;

    PairTrees trees;
    PairTrees synced_trees;
    OwnTrees own;
    std::optional<KeptRotation> rotation;
    Disk::Name rotation_record = 0;
  };
  struct Note {
    Disk::Name record;
    SecretBytes text;
  };

  static Mark MarkOf(const Fingerprint& identity);
  static Identities IdentitiesOf(const config::Peer& peer);
  Pair& Add(const std::string& name, Disk::Name record);
  Pair& Follow(const std::string& name, Identities identities);
  void SetIdentities(Pair& pair, const Identities& identities);
  void Erase(Pair& pair);
  void Load(Disk::Records records);
  void LoadPartOf(Pair& pair, RecordKind kind, Disk::Name name, RecordReader& record);
  Pair& LoadPair(Disk::Name name, RecordReader& record);
  void Save(Pair& pair);
  Pair* Find(const PeerId& peer);
  const Pair* Find(const PeerId& peer) const;
  Pair* Find(const StoredPeer& peer);  // Null if it has been dropped since.
  Result<Pair*> FindToWrite(const PeerId& peer);

  void SyncTrees(const Pair& pair, async::Callback<Status> done);
  void SetEnd(Pair& pair, async::Time ends_at);
  Status ShowRefusal(const Pair& pair, Status room);
  void SetRotation(Pair& pair, std::optional<KeptRotation> rotation);

  Status CheckRoomToClaim(const StoredPeer& peer, const Claim& claim);
  Result<Key> Peek(const StoredPeer& peer, const KeyId& id, const Claim& claim) const;
  Result<Key> Spend(const StoredPeer& peer, const KeyId& id, const Claim& claim);
  Result<std::vector<Key>> TakeAll(const StoredPeer& peer, const Claim& claim,
                                   std::vector<bool>& is_repeat);
  void WipeExpired();
  void DropStrangers();

  async::Executor& executor_;
  bool lasts_ = false;
  bool closed_ = false;
  WriteQueue queue_;
  Fates fates_;
  WaitingKeys keys_{queue_, fates_};
  HeldTrees held_{queue_, fates_};
  std::multimap<PeerId, Pair> pairs_;  // At most one of a name's is not withheld.
  std::set<std::pair<async::Time, Pair*>> rotations_by_expiry_;
  size_t pairs_with_an_end_ = 0;
  std::map<std::string, Note, std::less<>> notes_;
  std::optional<std::pair<async::Time, std::string>> last_refusal_;
  async::Timer expiry_timer_{executor_};
  async::Time next_expiry_ = async::kNever;
  async::Timer strangers_timer_{executor_};
};

}  // namespace pqkx::server
