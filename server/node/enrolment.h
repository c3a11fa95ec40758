// Who may become a peer by an invitation.
#pragma once

#include <functional>
#include <optional>

#include "common/async/executor.h"
#include "pqkx/config/invitations.h"
#include "server/node/monitor.h"
#include "server/node/registry.h"

namespace pqkx::server {

class Members;
class Node;

// A caller who has proved her identity, and asks to be a peer.
struct Applicant {
  Fingerprint fingerprint;
  std::string name;
  std::string scheme;  // Of her handshake.
  config::SecretHash secret_hash;
};

// Judges an applicant and, if she is admitted, saves her durably and gives her to the node.
using Registrar = std::function<async::Handle(Applicant applicant, async::Callback<Status> done)>;

// Whether the secret is that of the invitation, which is null if this host has none.
Status CheckSecret(const Applicant& applicant, const config::Invitation* invitation);

// A node's Registrar. Each applicant is judged and saved in one change of the registry, so no two
// get the last use or one name.
class Enroller {
 public:
  Enroller(Node& node, Members& members, Registry& registry,
           std::function<config::WallTime()> wall_clock);

  // What a status says while an invitation is open, and yet nobody can join.
  std::optional<std::string> Problem() const;

 private:
  async::Handle Enrol(const Applicant& applicant, async::Callback<Status> done);
  Result<config::Invitation> InvitationOf(const Applicant& applicant);
  Result<RecordChanges> Judge(const Applicant& applicant);
  Status CheckNewcomer(const Applicant& applicant) const;
  Status CheckRoom() const;
  Status Conclude(const Applicant& applicant, const RecordChanges& tried, const Status& saved);
  Error OwnFault(const Error& error);

  Node& node_;
  Members& members_;
  Registry& registry_;
  const std::function<config::WallTime()> wall_clock_;
  LogThrottle fault_log_;
};

}  // namespace pqkx::server
