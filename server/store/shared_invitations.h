#pragma once

#include <set>

#include "pqkx/config/invitations.h"
#include "server/replica/cluster.h"
#include "server/store/file_copies.h"

namespace pqkx::server {

// Gives every replica the invitations that were made at any, and their uses. These only ever go one
// way, from open to spent or revoked, so each replica simply adds what it has to what etcd has.
class SharedInvitations {
 public:
  SharedInvitations(replica::Cluster& cluster, FileCopies& copies, config::Paths paths);

  // Looks for files that the operator has added, revoked or deleted.
  void Scan();

  std::optional<config::Invitation> Find(const std::string& id) const;

 private:
  void OnRecord(const std::string& name);
  void Offer(const config::Paths& from, const std::string& id);
  void Mark(const std::string& record);
  void OfferUses();
  void CopyInvitation(const std::string& id);
  void CopyUse(const std::string& record);

  replica::Cluster& cluster_;
  FileCopies& copies_;
  const config::Paths paths_;
  async::Handle following_;
  std::set<std::string> operators_;  // The ids in the operator's folder, as last seen.
};

}  // namespace pqkx::server
