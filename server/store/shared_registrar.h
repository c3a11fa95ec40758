#pragma once

#include "server/node/node.h"
#include "server/store/shared_invitations.h"

namespace pqkx::server {

// A replica's Registrar. An applicant is saved only if nobody has joined anywhere since she was
// judged, so no two get the last use or one name.
class SharedRegistrar {
 public:
  SharedRegistrar(replica::Cluster& cluster, Node& node, SharedInvitations& invitations,
                  const FileCopies& copies, config::Paths paths);

  std::optional<std::string> Problem() const;

  // The outbox or the copies have become idle.
  void Notify() const { cluster_.outbox.changed().Notify(); }

 private:
  async::Task<Status> Enrol(Applicant applicant, std::weak_ptr<void> wanted);
  async::Task<Result<replica::Revision>> Save(const Applicant& applicant, async::Time deadline);
  int CountJoined() const;
  Status CheckStorage() const;
  Result<config::Invitation> InvitationOf(const Applicant& applicant);
  Result<replica::Transaction> Judge(const Applicant& applicant);

  replica::Cluster& cluster_;
  Node& node_;
  SharedInvitations& invitations_;
  const FileCopies& copies_;
  const config::Paths paths_;
  bool saving_ = false;
  LogThrottle fault_log_;
};

}  // namespace pqkx::server
