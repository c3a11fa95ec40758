#include "server/store/shared_invitations.h"

#include "common/config/peer_file.h"
#include "pqkx/config/files.h"

namespace pqkx::server {
namespace {

namespace fs = std::filesystem;
using replica::kInvitations;
using replica::kRevoked;
using replica::kUses;

// These come from etcd or a folder, and go into paths.
bool IsInvitationId(const std::string& text) {
  const auto id = config::ParseInvitationId(text);
  return id && *id == text;
}

bool IsUse(const fs::path& file) {
  const auto user = Fingerprint::Parse(file.stem().native());
  return user && (file == user->ToHex() + ".used" || file == user->ToHex() + ".again");
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  auto entries = config::ListFolder(folder);
  return entries ? *std::move(entries) : std::vector<fs::path>();
}

}  // namespace

SharedInvitations::SharedInvitations(replica::Cluster& cluster, FileCopies& copies,
                                     config::Paths paths)
    : cluster_(cluster),
      copies_(copies),
      paths_(std::move(paths)),
      following_(
          cluster.ledger.changes().Add(std::bind_front(&SharedInvitations::OnRecord, this))) {
  for (const fs::path& id : EntriesOf(OwnMarks())) {
    if (IsInvitationId(id)) operators_[id];
  }
}

// Names those that were in the operator's folder, so that a deletion is noticed after a restart.
fs::path SharedInvitations::OwnMarks() const { return paths_.replica().dir / "own-invitations"; }

void SharedInvitations::ScanIfDue() {
  std::error_code unknown;
  const fs::file_time_type written = fs::last_write_time(paths_.invitations(), unknown);
  if (std::exchange(folder_written_, written) != written || cluster_.Now() >= next_scan_) Scan();
}

void SharedInvitations::Scan() {
  next_scan_ = cluster_.Now() + std::chrono::minutes(1);  // For a file that is edited in place.
  std::set<std::string> ids;
  for (const auto& [id, written] : operators_) ids.insert(id);
  for (const config::Paths& from : {paths_, paths_.replica()}) {
    for (const fs::path& file : EntriesOf(from.invitations())) {
      if (IsInvitationId(file.stem())) ids.insert(file.stem());
    }
  }
  for (const std::string& id : ids) Look(id);
}

void SharedInvitations::Look(const std::string& id) {
  const fs::path own = paths_.invitations() / (id + ".toml");
  const bool is_own = config::MayExist(own);
  const bool deleted = !is_own && operators_.erase(id) > 0;
  if (deleted || config::MayExist(paths_.invitations() / (id + ".revoked")) ||
      config::MayExist(paths_.replica().invitations() / (id + ".revoked"))) {
    Mark(kRevoked / id);
  }
  bool edited = false;
  if (std::error_code unknown; is_own) {
    const fs::file_time_type written = fs::last_write_time(own, unknown);
    edited = std::exchange(operators_[id], written) != written;
    if (edited && !config::MayExist(OwnMarks() / id)) copies_.Set(OwnMarks() / id, "");
  }
  if (edited || !cluster_.outbox.Has(kInvitations / id)) Offer(id, edited);
}

Result<config::Invitation> SharedInvitations::Find(const std::string& id) {
  Look(id);
  Result<config::Invitation> invitation = config::LoadInvitation(paths_, id);
  if (!invitation && invitation.error().reason() == Reason::kNotFound) invitation = FindShared(id);
  if (invitation) invitation->revoked |= IsRevoked(id);
  return invitation;
}

Result<config::Invitation> SharedInvitations::FindShared(const std::string& id) const {
  const replica::Record* const record = cluster_.ledger.Find(kInvitations / id);
  const auto verified = record ? cluster_.signer.Verify(record->name, record->value) : std::nullopt;
  if (!verified) return Error(Reason::kNotFound, "there is no invitation ", id);
  return config::ParseInvitation(verified->body, id);
}

bool SharedInvitations::IsRevoked(const std::string& id) const {
  return cluster_.ledger.Find(kRevoked / id) || cluster_.outbox.Has(kRevoked / id);
}

void SharedInvitations::OnRecord(const std::string& name) {
  if (kInvitations.Has(name)) CopyInvitation(kInvitations.Owner(name));
  if (kRevoked.Has(name)) CopyInvitation(kRevoked.Owner(name));
  if (kUses.Has(name)) CopyUse(name);
  if (!name.empty()) return;
  Scan();
  OfferUses();
}

// If it is new or edited, or etcd has lost it, or the identity has changed.
void SharedInvitations::Offer(const std::string& id, bool edited) {
  const auto plan = [this, id, edited]() -> replica::Transaction {
    const std::string name = kInvitations / id;
    const replica::Record* const record = cluster_.ledger.Find(name);
    const auto verified = record ? cluster_.signer.Verify(name, record->value) : std::nullopt;
    const bool stands = verified && verified->lasts;
    if (stands && !edited) return {};
    auto invitation = verified && !edited ? FindShared(id) : config::LoadInvitation(paths_, id);
    if (!invitation && !verified) invitation = config::LoadInvitation(paths_.replica(), id);
    if (!invitation) return {};
    const std::string text = config::InvitationText(*invitation);
    if (stands && text == verified->body) return {};
    return {{replica::Condition::Unchanged(name, record)},
            {{name, cluster_.signer.Sign(name, text)}}};
  };
  if (!plan().writes.empty()) cluster_.outbox.Add(kInvitations / id, plan);
}

// Such a record only takes a right away, so it counts whether or not its signature passes.
void SharedInvitations::Mark(const std::string& record) {
  if (cluster_.ledger.Find(record)) return;
  cluster_.outbox.Add(record, [this, record]() -> replica::Transaction {
    if (cluster_.ledger.Find(record)) return {};
    return {{}, {{record, cluster_.signer.Sign(record, "")}}};
  });
}

void SharedInvitations::OfferUses() {
  for (const fs::path& id : EntriesOf(paths_.invitation_uses())) {
    const fs::path folder = paths_.invitation_uses() / id;
    for (const fs::path& use : IsInvitationId(id) ? EntriesOf(folder) : std::vector<fs::path>()) {
      const bool unfinished = config::MayExist((folder / use).replace_extension(".draft"));
      if (IsUse(use) && !unfinished) Mark(kUses.Of(id.native(), use.native()));
    }
  }
}

void SharedInvitations::CopyInvitation(const std::string& id) {
  const auto shared = FindShared(id);
  if (!shared || !IsInvitationId(id)) return;
  const std::string text = config::InvitationText(*shared);
  const bool revoked = IsRevoked(id);
  const auto copy = config::LoadInvitation(paths_.replica(), id);
  if (copy && copy->revoked == revoked && config::InvitationText(*copy) == text) return;
  copies_.Set(paths_.replica().invitations() / (id + (revoked ? ".revoked" : ".toml")), text);
}

void SharedInvitations::CopyUse(const std::string& record) {
  const std::string id = kUses.Owner(record);
  const std::string use = kUses.Item(record);
  if (!cluster_.ledger.Find(record) || !IsInvitationId(id) || !IsUse(use)) return;
  const fs::path path = paths_.invitation_uses() / id / use;
  if (!config::MayExist(path)) copies_.Set(path, "");
}

}  // namespace pqkx::server
