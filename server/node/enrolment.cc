#include "server/node/enrolment.h"

#include <algorithm>
#include <cctype>

#include "pqkx/text.h"
#include "server/node/node.h"

namespace pqkx::server {
namespace {

using Standing = EnrolmentRecords::Standing;

// A Pi has no clock of its own, and starts in the past. Then no expiry could be trusted.
constexpr std::chrono::minutes kMostClockSlip{10};

Error Denied(const auto&... parts) { return Error(Reason::kPermissionDenied, parts...); }

Status CheckTime(const EnrolmentRecords& records) {
  const config::Invitation& invitation = records.invitation;
  const std::string now = config::WallTimeText(records.now);
  if (records.now >= invitation.expires) {
    return Denied("the invitation has expired: it ended at ",
                  config::WallTimeText(invitation.expires), ", and the inviting host's clock says ",
                  now, "; ask for a new one");
  }
  if (records.now < invitation.created - kMostClockSlip) {
    return Error(Reason::kFailedPrecondition, "the inviting host's clock is behind: it says ", now,
                 ", and the invitation was made at ", config::WallTimeText(invitation.created),
                 "; set it");
  }
  return {};
}

Status CheckRoom(const Node& node, int joined_peers) {
  if (joined_peers >= node.limits().joined_peers) {
    return Error(Reason::kResourceExhausted, "the inviting host's limits.joined_peers is ",
                 node.limits().joined_peers, ", and ", joined_peers,
                 " have joined; raise it, or remove a peer");
  }
  if (node.peer_count() >= config::kMostPeers) {
    return Error(Reason::kResourceExhausted, "the inviting host has its limit of ",
                 config::kMostPeers, " peers; remove one");
  }
  return {};
}

bool IsNameOfAPeer(const Node& node, std::string_view name) {
  return std::ranges::any_of(node.peers(),
                             [&](const auto& peer) { return SameName(peer.first, name); });
}

}  // namespace

bool SameName(std::string_view one, std::string_view other) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(one, other, {}, lower, lower);
}

config::Peer JoinedPeer(const Applicant& applicant) {
  return {.name = applicant.name,
          .fingerprint = applicant.fingerprint,
          .scheme = applicant.scheme,
          .expect_rotation = true,
          .invitation = config::InvitationId(applicant.secret_hash)};
}

Status CheckSecret(const Applicant& applicant, const config::Invitation* invitation) {
  if (!invitation || !ConstantTimeEqual(applicant.secret_hash, invitation->secret_hash)) {
    return Denied("this host does not know the invitation; ask for a new one");
  }
  if (invitation->revoked) return Denied("the invitation has been withdrawn; ask for a new one");
  return {};
}

Error OwnFault(const Node& node, LogThrottle& throttle, const Error& error) {
  if (throttle.Allow(node.Now())) {
    node.environment().monitor.Log(Monitor::Level::kWarning,
                                   "cannot let a peer join: ", error.message());
  }
  if (error.reason() == Reason::kResourceExhausted) {
    return Error(error.reason(), "the inviting host's disk is full; free some space there");
  }
  return Error(Reason::kInternal,
               "the inviting host cannot read or write its files; its log says why");
}

std::optional<std::string> JoiningProblem(const Node& node, const JoiningOutlook& outlook) {
  const Status room = outlook.storage ? CheckRoom(node, outlook.joined_peers) : outlook.storage;
  if (room || !outlook.has_open_invitation()) return std::nullopt;
  return "an invitation is open, but no host can join: " + room.error().message();
}

Result<bool> JudgeEnrolment(Node& node, const Applicant& applicant,
                            const EnrolmentRecords& records) {
  const std::shared_ptr<Peer> known = node.FindPeer(applicant.fingerprint);
  if (records.standing == Standing::kJoined && !known) {
    return Denied(
        "the peer that joined with this identity and invitation was removed; ask for a new one");
  }
  // She may have lost Done, and must be able to finish however late.
  if (records.standing != Standing::kJoined) PQKX_TRY(CheckTime(records));
  if (records.standing == Standing::kNew && !known &&
      records.uses_spent >= records.invitation.uses) {
    return Denied("the invitation is spent: it has no uses left; ask for a new one");
  }
  const std::string& scheme = known ? known->config().scheme : records.invitation.scheme;
  if (applicant.scheme != scheme) {
    return Denied(known ? "this identity is a peer already, with" : "the invitation is for",
                  " the scheme ", scheme, ", not ", applicant.scheme);
  }
  if (known && known->config().name == applicant.name) return false;
  if (known) {
    return Error(Reason::kAlreadyExists, "this identity is the peer ", Quoted(known->config().name),
                 " already; join under that name or, on a copy of that host, remove identity.pem");
  }
  if (records.name_has_file || IsNameOfAPeer(node, applicant.name)) {
    return Error(Reason::kAlreadyExists, "another host has the name ", Quoted(applicant.name),
                 ", or one that differs only in case; choose another, or remove that peer");
  }
  if (applicant.fingerprint == node.identity().fingerprint()) {
    return Denied("that is this host's own identity; on a copy of it, remove identity.pem");
  }
  PQKX_TRY(CheckRoom(node, records.joined_peers));
  return true;
}

}  // namespace pqkx::server
