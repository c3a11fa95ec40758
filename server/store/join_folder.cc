// Beside STATE/uses/ID/FINGERPRINT.used there may be two more files:
//
//   .draft   The peer's file. It is written before the use, and one rename then makes it a peer. So
//            after a crash, a use with a draft is unfinished, and one without was a peer.
//   .again   An identity that was a peer already has shown the invitation. It spends no use.
#include "server/store/join_folder.h"

#include "pqkx/config/files.h"
#include "pqkx/config/peer_store.h"

namespace pqkx::server {
namespace {

using Standing = EnrolmentRecords::Standing;

std::filesystem::path RecordPath(const config::Paths& paths, const Applicant& applicant,
                                 const char* extension) {
  return config::UsePath(paths, config::InvitationId(applicant.secret_hash), applicant.fingerprint)
      .replace_extension(extension);
}

Standing StandingOf(const config::Paths& paths, const Applicant& applicant) {
  const auto has = [&](const char* extension) {
    return config::MayExist(RecordPath(paths, applicant, extension));
  };
  if (has(".again")) return Standing::kJoined;
  if (!has(".used")) return Standing::kNew;
  return has(".draft") ? Standing::kInterrupted : Standing::kJoined;
}

Status WriteRecord(const std::filesystem::path& path, const std::string& text) {
  PQKX_TRY(config::MakeFolder(path.parent_path()));
  return config::WriteFile(path, AsBytes(text), {.mode = 0644, .replace = true});
}

Status SaveApplicant(const config::Paths& paths, const Applicant& applicant, bool is_new) {
  if (!is_new) return WriteRecord(RecordPath(paths, applicant, ".again"), applicant.name + "\n");
  const config::Peer peer = JoinedPeer(applicant);
  const std::filesystem::path draft = RecordPath(paths, applicant, ".draft");
  PQKX_TRY(config::MakeFolder(paths.joined_peers()));
  PQKX_TRY(WriteRecord(draft, config::PeerText(peer)));
  PQKX_TRY(WriteRecord(RecordPath(paths, applicant, ".used"), applicant.name + "\n"));
  // A slow card leaves time for the operator to withdraw the invitation.
  const config::Invitation invitation = PQKX_TRY(config::LoadInvitation(paths, peer.invitation));
  PQKX_TRY(CheckSecret(applicant, &invitation));
  return config::RenameFile(draft, paths.joined_peers() / (peer.name + ".toml"));
}

}  // namespace

JoinFolder::JoinFolder(Node& node, config::Paths paths) : node_(node), paths_(std::move(paths)) {
  node.set_registrar(std::bind_front(&JoinFolder::Enqueue, this));
}

std::optional<std::string> JoinFolder::Problem() const {
  const Result<int> joined = config::CountJoinedPeers(paths_);
  const Status storage = joined ? config::CheckStateIsWritable(paths_) : joined.error();
  return JoiningProblem(node_, {joined ? *joined : 0, storage ? unforeseen_ : storage,
                                [this] { return config::HasOpenInvitation(paths_); }});
}

async::Handle JoinFolder::Enqueue(Applicant applicant, async::Callback<Status> done) {
  const auto application =
      std::make_shared<Application>(Application{std::move(applicant), std::move(done)});
  waiting_.push_back(application);
  ServeNext();
  return application;
}

void JoinFolder::ServeNext() {
  while (!saving_ && !waiting_.empty()) {
    const auto application = waiting_.front().lock();
    waiting_.pop_front();
    if (!application) continue;
    const Result<bool> saves = Begin(application);
    if (!saves || !*saves)
      std::exchange(application->done, nullptr)(saves ? Status() : saves.error());
  }
}

// False if there is nothing to save.
Result<bool> JoinFolder::Begin(const std::shared_ptr<Application>& application) {
  const Applicant& applicant = application->applicant;
  const EnrolmentRecords records = PQKX_TRY(ReadRecords(applicant));
  const bool is_new = PQKX_TRY(JudgeEnrolment(node_, applicant, records));
  if (records.standing == Standing::kJoined) return false;

  saving_ = true;
  const auto saved = std::make_shared<Status>();
  node_.environment().workers.Run(
      "local", this, /*slow=*/true,
      [this, applicant, is_new, saved] { *saved = SaveApplicant(paths_, applicant, is_new); },
      [this, applicant, is_new, saved, wanted = std::weak_ptr(application)] {
        const Status outcome = Conclude(applicant, is_new, *saved);
        if (const auto waits = wanted.lock()) std::exchange(waits->done, nullptr)(outcome);
        saving_ = false;
        ServeNext();
      });
  return true;
}

Result<EnrolmentRecords> JoinFolder::ReadRecords(const Applicant& applicant) {
  const std::string id = config::InvitationId(applicant.secret_hash);
  const auto invitation = config::LoadInvitation(paths_, id);
  if (!invitation && invitation.error().reason() != Reason::kNotFound) {
    return OwnFault(node_, fault_log_, invitation.error());
  }
  PQKX_TRY(CheckSecret(applicant, invitation ? &*invitation : nullptr));
  const Result<int> uses = config::CountUses(paths_, id);
  const Result<int> joined = config::CountJoinedPeers(paths_);
  if (!uses || !joined) return OwnFault(node_, fault_log_, (uses ? joined : uses).error());
  return EnrolmentRecords{*invitation,
                          config::WallTimeNow(),
                          StandingOf(paths_, applicant),
                          *uses,
                          *joined,
                          config::HasPeerFile(paths_, applicant.name)};
}

Status JoinFolder::Conclude(const Applicant& applicant, bool is_new, const Status& saved) {
  unforeseen_ = {};
  if (!saved) {
    PQKX_TRY(ReadRecords(applicant));  // The invitation may have been withdrawn meanwhile.
    if (config::CheckStateIsWritable(paths_)) unforeseen_ = saved;
    return OwnFault(node_, fault_log_, saved.error());
  }
  const auto peer = node_.FindPeer(applicant.name);  // This reads its file.
  if (!peer || !(*peer)->config().Accepts(applicant.fingerprint)) {
    return Error(Reason::kAborted, "this host's peers changed meanwhile; try again");
  }
  if (is_new) {
    node_.environment().monitor.Log(Monitor::Level::kInfo, "peer ", applicant.name,
                                    ": joined by the invitation ", (*peer)->config().invitation,
                                    ", with the identity ", applicant.fingerprint.ToHex());
  }
  return {};
}

}  // namespace pqkx::server
