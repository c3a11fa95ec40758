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
          cluster.ledger.changes().Add(std::bind_front(&SharedInvitations::OnRecord, this))) {}

void SharedInvitations::Scan() {
  std::set<std::string> present;
  for (const config::Paths& from : {paths_, paths_.replica()}) {
    for (const fs::path& file : EntriesOf(from.invitations())) {
      const std::string id = file.stem();
      const bool revoked = file.extension() == ".revoked";
      if (!IsInvitationId(id) || (!revoked && file.extension() != ".toml")) continue;
      if (from.dir == paths_.dir) present.insert(id);
      if (revoked) Mark(kRevoked / id);
      Offer(from, id);
    }
  }
  for (const std::string& id : std::exchange(operators_, present)) {
    if (present.contains(id)) continue;
    // A folder that cannot be listed has lost no file.
    config::MayExist(paths_.invitations() / (id + ".toml")) ? void(operators_.insert(id))
                                                            : Mark(kRevoked / id);
  }
}

std::optional<config::Invitation> SharedInvitations::Find(const std::string& id) const {
  const replica::Record* const record = cluster_.ledger.Find(kInvitations / id);
  const auto verified = record ? cluster_.signer.Verify(record->name, record->value) : std::nullopt;
  if (!verified) return std::nullopt;
  auto invitation = config::ParseInvitation(verified->body, id);
  if (!invitation) return std::nullopt;
  invitation->revoked = cluster_.ledger.Find(kRevoked / id) || cluster_.outbox.Has(kRevoked / id) ||
                        config::MayExist(paths_.invitations() / (id + ".revoked"));
  return *std::move(invitation);
}

void SharedInvitations::OnRecord(const std::string& name) {
  if (kInvitations.Has(name)) CopyInvitation(kInvitations.Owner(name));
  if (kRevoked.Has(name)) CopyInvitation(kRevoked.Owner(name));
  if (kUses.Has(name)) CopyUse(name);
  if (!name.empty()) return;
  Scan();
  OfferUses();
}

// Also signs it again after a change of identity.
void SharedInvitations::Offer(const config::Paths& from, const std::string& id) {
  const auto plan = [this, from, id]() -> replica::Transaction {
    const std::string name = kInvitations / id;
    const replica::Record* const record = cluster_.ledger.Find(name);
    const auto verified = record ? cluster_.signer.Verify(name, record->value) : std::nullopt;
    if (verified && verified->lasts) return {};
    const auto invitation = config::LoadInvitation(from, id);
    if (!invitation) return {};
    return {{replica::Condition::Unchanged(name, record)},
            {{name, cluster_.signer.Sign(name, config::InvitationText(*invitation))}}};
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
  const auto invitation = IsInvitationId(id) ? Find(id) : std::nullopt;
  if (!invitation) return;
  const fs::path path =
      paths_.replica().invitations() / (id + (invitation->revoked ? ".revoked" : ".toml"));
  if (!config::MayExist(path)) copies_.Set(path, config::InvitationText(*invitation));
}

void SharedInvitations::CopyUse(const std::string& record) {
  const std::string id = kUses.Owner(record);
  const std::string use = kUses.Item(record);
  if (!cluster_.ledger.Find(record) || !IsInvitationId(id) || !IsUse(use)) return;
  const fs::path path = paths_.invitation_uses() / id / use;
  if (!config::MayExist(path)) copies_.Set(path, "");
}

}  // namespace pqkx::server
