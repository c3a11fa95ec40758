// Who may become a peer by an invitation.
#pragma once

#include <functional>
#include <optional>

#include "common/async/executor.h"
#include "pqkx/config/invitations.h"
#include "server/node/monitor.h"

namespace pqkx::server {

class Node;

// A caller who has proved her identity, and asks to be a peer.
struct Applicant {
  Fingerprint fingerprint;
  std::string name;
  std::string scheme;  // Of her handshake.
  config::SecretHash secret_hash;
};

// Her file, if she is admitted.
config::Peer JoinedPeer(const Applicant& applicant);

// What this host has on record about an applicant.
struct EnrolmentRecords {
  enum class Standing {
    kNew,
    kInterrupted,  // She has spent a use, but was not saved as a peer.
    kJoined,       // She has been a peer by this invitation.
  };

  config::Invitation invitation;
  config::WallTime now;
  Standing standing = Standing::kNew;
  int uses_spent = 0;
  int joined_peers = 0;
  bool name_has_file = false;  // Even one that is not in effect.
};

// People, DNS and some file systems take names that differ only in case for one.
bool SameName(std::string_view one, std::string_view other);

// Whether the secret is that of the invitation. It comes before any other look at the records.
Status CheckSecret(const Applicant& applicant, const config::Invitation* invitation);

// True if she is to be saved as a new peer, and false if she is that peer already.
Result<bool> JudgeEnrolment(Node& node, const Applicant& applicant,
                            const EnrolmentRecords& records);

// Logs the error, and returns one for the applicant, whom this host's paths do not concern.
Error OwnFault(const Node& node, LogThrottle& throttle, const Error& error);

// What this host has on record that would keep out every newcomer.
struct JoiningOutlook {
  int joined_peers = 0;
  Status storage;                             // Whether a peer could be saved.
  std::function<bool()> has_open_invitation;  // It is slow, so it is asked last.
};

// What a status says while an invitation is open, and yet nobody can join.
std::optional<std::string> JoiningProblem(const Node& node, const JoiningOutlook& outlook);

// Judges an applicant and, if she is admitted, saves her durably and gives her to the node.
using Registrar = std::function<async::Handle(Applicant applicant, async::Callback<Status> done)>;

}  // namespace pqkx::server
