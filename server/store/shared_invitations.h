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

  // Looks for files that the operator has added, edited, revoked or deleted.
  void Scan();
  void ScanIfDue();

  // As the operator's file has it now, or else as etcd does. kNotFound if there is none.
  Result<config::Invitation> Find(const std::string& id);

 private:
  std::filesystem::path OwnMarks() const;
  void OnRecord(const std::string& name);
  void Look(const std::string& id);
  Result<config::Invitation> FindShared(const std::string& id) const;
  bool IsRevoked(const std::string& id) const;
  void Offer(const std::string& id, bool edited);
  void Mark(const std::string& record);
  void OfferUses();
  void CopyInvitation(const std::string& id);
  void CopyUse(const std::string& record);

  replica::Cluster& cluster_;
  FileCopies& copies_;
  const config::Paths paths_;
  async::Handle following_;
  std::filesystem::file_time_type folder_written_;
  async::Time next_scan_;
  std::map<std::string, std::filesystem::file_time_type> operators_;  // Its files, as last seen.
};

}  // namespace pqkx::server
