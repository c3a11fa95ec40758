#include "server/store/shared_registrar.h"

#include <algorithm>

#include "pqkx/config/peer_store.h"

namespace pqkx::server {
namespace {

constexpr auto kLongestEnrolment = std::chrono::seconds(20);

// Every enrolment rewrites it.
const std::string kLastEnrolment = replica::kFleet / "last-enrolment";

Error TooBusyToEnrol() {
  return Error(Reason::kUnavailable, "too many are joining this host at once; try again");
}

}  // namespace

SharedRegistrar::SharedRegistrar(replica::Cluster& cluster, Node& node,
                                 SharedInvitations& invitations, const FileCopies& copies,
                                 config::Paths paths)
    : cluster_(cluster),
      node_(node),
      invitations_(invitations),
      copies_(copies),
      paths_(std::move(paths)) {
  node.set_registrar([this](Applicant applicant, async::Callback<Status> done) -> async::Handle {
    const auto waiting = std::make_shared<async::Callback<Status>>(std::move(done));
    cluster_.tasks.Start(Enrol(std::move(applicant), waiting),
                         [weak = std::weak_ptr(waiting)](const Status& outcome) {
                           if (const auto tell = weak.lock())
                             std::exchange(*tell, nullptr)(outcome);
                         });
    return waiting;
  });
}

std::optional<std::string> SharedRegistrar::Problem() const {
  return JoiningProblem(
      node_, {CountJoined(), CheckStorage(), [this] { return config::HasOpenInvitation(paths_); }});
}

int SharedRegistrar::CountJoined() const {
  return static_cast<int>(std::ranges::distance(cluster_.ledger.Under(replica::kJoined / "")));
}

// A peer that joins is served only once this replica has written its copy.
Status SharedRegistrar::CheckStorage() const {
  PQKX_TRY(copies_.last_outcome());
  return config::CheckStateIsWritable(paths_);
}

async::Task<Status> SharedRegistrar::Enrol(Applicant applicant, std::weak_ptr<void> wanted) {
  const Result<config::Invitation> invitation = InvitationOf(applicant);
  if (!invitation) co_return invitation.error();
  const Status storage = CheckStorage();
  if (!storage) co_return OwnFault(node_, fault_log_, storage.error());

  const async::Time deadline = node_.Now() + kLongestEnrolment;
  const std::function<bool()> has_turn = [this] { return !saving_; };
  const bool in_time = co_await cluster_.outbox.changed().Until(has_turn, deadline);
  if (!in_time || wanted.expired()) co_return TooBusyToEnrol();
  saving_ = true;
  const Result<replica::Revision> saved = co_await Save(applicant, deadline);
  saving_ = false;
  Notify();
  if (!saved) co_return saved.error();

  // Her next call may go to any replica. She is a peer even if one is slow to say that it knows.
  [[maybe_unused]] const Status known = co_await cluster_.AwaitAll(*saved);
  const auto peer = node_.FindPeer(applicant.name);
  if (!peer || !(*peer)->config().Accepts(applicant.fingerprint)) {
    co_return Error(Reason::kAborted, "this host's peers changed meanwhile; try again");
  }
  node_.environment().monitor.Log(Monitor::Level::kInfo, "peer ", applicant.name,
                                  ": joined by the invitation ", invitation->id(),
                                  ", with the identity ", applicant.fingerprint.ToHex());
  co_return Status();
}

async::Task<Result<replica::Revision>> SharedRegistrar::Save(const Applicant& applicant,
                                                             async::Time deadline) {
  // Then the node's peers, which she is judged against, are those of the ledger.
  const std::function<bool()> settled = [this] { return !copies_.busy(); };
  while (node_.Now() < deadline) {
    const bool in_time = co_await cluster_.outbox.changed().Until(settled, deadline);
    if (!in_time) break;
    const Result<replica::Transaction> save = Judge(applicant);
    if (!save) co_return save.error();
    if (save->writes.empty()) co_return 0;
    const Result<replica::Outcome> outcome = co_await cluster_.ledger.Commit(*save);
    if (!outcome) co_return outcome.error();
    if (outcome->succeeded) co_return outcome->revision;
    const Status synced = co_await cluster_.ledger.Sync();
    if (!synced) co_return synced.error();
  }
  co_return TooBusyToEnrol();
}

Result<config::Invitation> SharedRegistrar::InvitationOf(const Applicant& applicant) {
  PQKX_TRY(node_.CheckServing());
  auto invitation = invitations_.Find(config::InvitationId(applicant.secret_hash));
  if (!invitation && invitation.error().reason() != Reason::kNotFound) {
    return OwnFault(node_, fault_log_, invitation.error());
  }
  PQKX_TRY(CheckSecret(applicant, invitation ? &*invitation : nullptr));
  return invitation;
}

Result<replica::Transaction> SharedRegistrar::Judge(const Applicant& applicant) {
  using namespace replica;
  const Ledger& ledger = cluster_.ledger;
  const config::Invitation invitation = PQKX_TRY(InvitationOf(applicant));
  const std::string id = invitation.id();

  const std::string user = kUses.Of(id, applicant.fingerprint.ToHex());
  const bool has_joined = !ledger.Under(user).empty();
  const auto is_spent = [](const Record& use) { return use.name.ends_with(".used"); };
  const EnrolmentRecords records{
      invitation,
      config::WallTimeNow(),
      has_joined ? EnrolmentRecords::Standing::kJoined : EnrolmentRecords::Standing::kNew,
      static_cast<int>(std::ranges::count_if(ledger.Under(kUses.Of(id)), is_spent)),
      CountJoined(),
      ledger.Find(kJoined / applicant.name) || config::HasPeerFile(paths_, applicant.name)};
  const bool is_new = PQKX_TRY(JudgeEnrolment(node_, applicant, records));
  if (has_joined) return Transaction();

  Transaction save{{Condition::Unchanged(kLastEnrolment, ledger.Find(kLastEnrolment)),
                    Condition::Absent(kRevoked / id)}};
  const auto put = [&](const std::string& name, std::string body) {
    save.writes.push_back({name, cluster_.signer.Sign(name, std::move(body))});
  };
  put(user + (is_new ? ".used" : ".again"), applicant.name);
  put(kLastEnrolment, "");
  if (!is_new) return save;
  put(kJoined / applicant.name, config::PeerText(JoinedPeer(applicant)));
  save.writes.push_back({kRemoved.Of(applicant.name, applicant.fingerprint.ToHex())});
  return save;
}

}  // namespace pqkx::server
