#include "server/store/shared_peers.h"

#include <algorithm>

#include "common/config/peer_file.h"
#include "pqkx/config/files.h"

namespace pqkx::server {
namespace {

using replica::kJoined;
using replica::kRemoved;

// Starts the body of a removal whose file was still there, but no longer stated a peer.
constexpr std::string_view kByDamage = "damage ";

std::string RemovalOf(const std::string& name, const Fingerprint& fingerprint) {
  return kRemoved.Of(name, fingerprint.ToHex());
}

}  // namespace

SharedPeers::SharedPeers(replica::Cluster& cluster, Node& node, FileCopies& copies,
                         config::Paths paths)
    : cluster_(cluster),
      node_(node),
      copies_(copies),
      paths_(std::move(paths)),
      following_(cluster.ledger.changes().Add(std::bind_front(&SharedPeers::OnRecord, this))),
      removing_again_(cluster.ledger.going_back().Add([this](const std::string& /*name*/) {
        for (const auto& record : cluster_.ledger.Under(kRemoved / "")) Remove(record.name);
      })) {}

void SharedPeers::Apply(const config::PeerFolder::Changes& changes) {
  config::PeerFolder::Changes served;
  for (const std::string& name : changes.removed) {
    if (!files_.contains(name)) continue;
    if (OnFile& file = files_.at(name); IsDamagedCopy(file)) {
      file.erased = true;
      continue;
    }
    OnFile file = std::move(files_.extract(name).mapped());
    served.removed.push_back(name);
    const bool is_news = file.served || !file.erased;
    const bool damaged =
        !file.joined && MayHaveFile(name) &&
        !std::ranges::binary_search(changes.changed, name, {}, &config::Peer::name);
    if (damaged) unsound_[name] = file.served;
    Withdraw(file);
    if (!is_news) continue;
    for (const Fingerprint& fingerprint : file.peer.Fingerprints())
      Remove(RemovalOf(name, fingerprint), damaged);
    // The operator's file may have hidden it, and have moved on to another identity since.
    if (const auto joined = FindJoined(name); joined && !file.joined) {
      Remove(RemovalOf(name, joined->peer.fingerprint), damaged);
    }
  }
  for (const config::Peer& peer : changes.changed) {
    OnFile& file = files_[peer.name];
    const bool joined = !config::MayExist(config::PeerPath(paths_, peer.name));
    const auto mended = unsound_.extract(peer.name);
    const bool may_restore = listed_ && !joined && (!mended || mended.mapped());
    for (const Fingerprint& fingerprint : peer.Fingerprints()) {
      const bool appears = file.peer.name.empty() || file.joined || !file.peer.Accepts(fingerprint);
      if (may_restore && appears) Restore(peer.name, fingerprint, !mended.empty());
    }
    Withdraw(file);
    file = {peer, joined};
    Serve(file, served);
    if (!file.served) served.removed.push_back(peer.name);
  }
  node_.ChangePeers(served.removed, served.changed);
  if (!started_) return;
  for (const std::string& name : changes.removed) Reconcile(name);
  for (const config::Peer& peer : changes.changed) Reconcile(peer.name);
}

void SharedPeers::Look() {
  started_ = true;
  if (!listed_) {
    const auto entries = config::ListFolder(paths_.peers());
    listed_ = static_cast<bool>(entries);
    for (const auto& entry : entries ? *entries : std::span<const std::filesystem::path>()) {
      if (entry.extension() != ".toml" || files_.contains(entry.stem())) continue;
      unsound_.emplace(entry.stem(), false);
    }
  }
  std::erase_if(unsound_, [this](const auto& entry) {
    if (MayHaveFile(entry.first)) return false;
    // The file that has been deleted was hiding a peer that joined, which goes with it.
    const std::optional<Joined> joined = FindJoined(entry.first);
    if (joined) Remove(RemovalOf(entry.first, joined->peer.fingerprint));
    return true;
  });
  for (const std::string& name : std::exchange(outgrown_, {})) Reconcile(name);
}

bool SharedPeers::MayHaveFile(const std::string& name) const {
  return config::MayExist(config::PeerPath(paths_, name)) || !config::MayExist(paths_.peers());
}

// Only the deletion of one file in a sound folder is the operator's word. Else etcd's record
// stands.
bool SharedPeers::IsDamagedCopy(const OnFile& file) const {
  const std::string& name = file.peer.name;
  if (!file.joined || !file.served || config::MayExist(config::PeerPath(paths_, name)))
    return false;
  const std::optional<Joined> joined = FindJoined(name);
  if (joined && joined->peer != file.peer) return false;  // The name has changed hands.
  return file.erased || config::MayExist(paths_.joined_peers() / (name + ".toml")) ||
         !config::MayExist(paths_.joined_peers());
}

bool SharedPeers::IsByDamage(const std::string& record, const std::string& value) const {
  const auto verified = cluster_.signer.Verify(record, value);
  return verified && verified->body.starts_with(kByDamage);
}

// The operator's removal replaces one by damage, so that no mending undoes it.
void SharedPeers::Remove(const std::string& record, bool by_damage) {
  const auto is_made = [this, record, by_damage] {
    const replica::Record* const found = cluster_.ledger.Find(record);
    return found && (by_damage || !IsByDamage(record, found->value));
  };
  if (is_made() && !cluster_.ledger.is_stale() && !cluster_.outbox.Has(record)) return;
  std::array<uint8_t, 16> nonce{};
  SystemRandom().Fill(nonce).value();
  const std::string body = std::string(by_damage ? kByDamage : "") + ToHex(nonce);
  const std::string value = unsent_[record] = cluster_.signer.Sign(record, body);
  cluster_.outbox.Add(record, [this, record, value, is_made]() -> replica::Transaction {
    if (!is_made()) {
      return {{replica::Condition::Unchanged(record, cluster_.ledger.Find(record))},
              {{record, value}}};
    }
    unsent_.erase(record);
    return {};
  });
}

// Only a removal that came before is undone, however long etcd is away.
void SharedPeers::Restore(const std::string& name, const Fingerprint& fingerprint,
                          bool only_by_damage) {
  const std::string record = RemovalOf(name, fingerprint);
  const replica::Record* const seen = cluster_.ledger.Find(record);
  if (only_by_damage && seen && !IsByDamage(record, seen->value)) return;
  const auto own = unsent_.extract(record);
  if (!seen && !own) return;
  cluster_.outbox.Add(
      record, [this, record, value = seen ? seen->value : own.mapped()]() -> replica::Transaction {
        const replica::Record* const now = cluster_.ledger.Find(record);
        if (!now || now->value != value) return {};
        return {{replica::Condition::Unchanged(record, now)}, {{record}}};
      });
}

// Its signature is not checked, so that a removal holds whatever becomes of the identity.
bool SharedPeers::IsRemoved(const config::Peer& peer) const {
  return std::ranges::any_of(peer.Fingerprints(), [&](const Fingerprint& fingerprint) {
    const std::string record = RemovalOf(peer.name, fingerprint);
    return cluster_.ledger.Find(record) || unsent_.contains(record);
  });
}

std::optional<SharedPeers::Joined> SharedPeers::FindJoined(const std::string& name) const {
  const replica::Record* const record = cluster_.ledger.Find(kJoined / name);
  const auto verified = record ? cluster_.signer.Verify(record->name, record->value) : std::nullopt;
  if (!verified) return std::nullopt;
  auto peer = config::ParseJoinedPeer(verified->body, name + ".toml");
  if (!peer || peer->name != name) return std::nullopt;
  return Joined{*std::move(peer), verified->lasts};
}

void SharedPeers::OnRecord(const std::string& name) {
  std::set<std::string> names;
  if (kJoined.Has(name)) names.insert(kJoined.Owner(name));
  if (kRemoved.Has(name)) names.insert(kRemoved.Owner(name));
  if (kRemoved.Has(name) && cluster_.ledger.Find(name)) unsent_.erase(name);
  if (name.empty()) {
    for (const auto& [peer, file] : files_) names.insert(peer);
    for (const auto& record : cluster_.ledger.Under(kJoined / "")) {
      names.insert(kJoined.Owner(record.name));
    }
  }
  for (const std::string& peer : names) {
    const auto found = files_.find(peer);
    if (found != files_.end() && found->second.served == IsRemoved(found->second.peer)) {
      config::PeerFolder::Changes changes{{peer}};
      Withdraw(found->second);
      Serve(found->second, changes);
      node_.ChangePeers(changes.removed, changes.changed);
    }
    Reconcile(peer);
  }
}

void SharedPeers::Serve(OnFile& file, config::PeerFolder::Changes& changes) {
  file.served = !IsRemoved(file.peer);
  if (!file.served && !file.joined) barred_.insert(file.peer.name);
  if (file.served) changes.changed.push_back(file.peer);
  FlipInDigest(file);
}

void SharedPeers::Withdraw(OnFile& file) {
  FlipInDigest(file);
  barred_.erase(file.peer.name);
  file.served = false;
}

void SharedPeers::FlipInDigest(const OnFile& file) {
  if (!file.served || file.joined) return;
  const Fingerprint hash =
      Fingerprint::Of(AsBytes(file.peer.name + "\n" + config::PeerText(file.peer)));
  std::ranges::transform(digest_.bytes, hash.bytes, digest_.bytes.begin(), std::bit_xor());
  cluster_.set_peers_digest(digest_ == Fingerprint() ? "" : std::string(AsText(digest_.bytes)));
}

// Brings the copy of a peer that joined, and its record, in line with each other.
void SharedPeers::Reconcile(const std::string& name) {
  if (cluster_.ledger.is_stale()) return;
  const auto found = files_.find(name);
  OnFile* const file = found == files_.end() ? nullptr : &found->second;
  const std::optional<Joined> joined = FindJoined(name);
  if (!joined && !(file && file->joined)) return;
  if (joined && file && file->Outgrows(joined->peer)) outgrown_.insert(name);
  if (!PlanJoined(name).writes.empty()) {
    cluster_.outbox.Add(kJoined / name, [this, name] { return PlanJoined(name); });
  }

  const std::filesystem::path path = paths_.joined_peers() / (name + ".toml");
  const bool stands = joined && !IsRemoved(joined->peer);
  if (stands && (!file || (file->joined && (file->erased || file->peer != joined->peer)))) {
    if (config::MayExist(config::PeerPath(paths_, name))) return;
    copies_.Set(path, config::PeerText(joined->peer), [this, name] {
      node_.RefreshPeers(name);
      if (files_.contains(name)) files_.at(name).erased = false;
    });
  } else if (!file || (file->joined && !file->served)) {  // A copy may also be on its way.
    if (file) file->erased = true;
    copies_.Set(path, std::nullopt);
  }
}

replica::Transaction SharedPeers::PlanJoined(const std::string& name) const {
  const std::string record = kJoined / name;
  const auto same = replica::Condition::Unchanged(record, cluster_.ledger.Find(record));
  const std::optional<Joined> joined = FindJoined(name);
  if (joined && IsRemoved(joined->peer)) return {{same}, {{record}}};
  const auto file = files_.find(name);
  // Or a replica without the operator's file would serve the identity that all have dropped.
  const bool outgrown = joined && file != files_.end() && file->second.Outgrows(joined->peer) &&
                        cluster_.PeersAgree();
  if (joined && joined->signature_lasts && !outgrown) return {};

  // Else it joined before this host had replicas, or etcd has lost it, or the identity has changed.
  const bool has_copy = file != files_.end() && file->second.joined && file->second.served;
  if (!joined && !has_copy) return {};
  config::Peer peer = joined ? joined->peer : file->second.peer;
  if (outgrown) peer.fingerprint = file->second.peer.fingerprint;
  return {{same, replica::Condition::Absent(RemovalOf(name, peer.fingerprint))},
          {{record, cluster_.signer.Sign(record, config::PeerText(peer))}}};
}

}  // namespace pqkx::server
