#include "server/system/replication.h"

#include <sys/utsname.h>

#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/text.h"

namespace pqkx::server {
namespace {

constexpr auto kLookAtFilesEvery = std::chrono::seconds(2);

std::string MachineName() {
  utsname machine{};
  uname(&machine);
  return machine.nodename;
}

}  // namespace

Replication::Files::Files(replica::Cluster& cluster, Node& node, const config::Paths& paths)
    : copies(node.environment(),
             [this, &cluster] {
               cluster.BeatSoon();
               registrar.Notify();
             }),
      peers(cluster, node, copies, paths),
      invitations(cluster, copies, paths),
      registrar(cluster, node, invitations, copies, paths) {}

Replication::Replication(async::Executor& executor, std::unique_ptr<replica::Etcd> etcd,
                         Monitor& monitor, config::Paths paths, const std::string& address)
    : paths_(std::move(paths)),
      etcd_(std::move(etcd)),
      cluster_(executor, *etcd_, monitor,
               MachineName() + " " + (address.empty() ? paths_.socket.string() : address)) {}

void Replication::Serve(Node& node, async::Job reload) {
  node_ = &node;
  reload_ = std::move(reload);
  rotations_.Serve(node);
  files_.emplace(cluster_, node, paths_);
  cluster_.set_busy([this] {
    // A removal holds without its file, so a full disk must not keep the others waiting.
    return files_->copies.busy() && (files_->copies.last_outcome() || !cluster_.serving());
  });
  following_ =
      cluster_.changes().Add([this](const auto& /*gone*/) { serving_ = cluster_.serving(); });
  timer_.Set(cluster_.Now(), [this] { LookAtFiles(); });
}

void Replication::ChangePeers(const config::PeerFolder::Changes& changes) {
  if (!changes.removed.empty()) CheckFolderIsThere();
  files_->peers.Apply(changes);
}

// A machine that is being wiped, or has lost a mount, must not take the host's peers with it.
bool Replication::CheckFolderIsThere() {
  if (!stopped_ && !config::MayExist(paths_.identity())) {
    // A task may be what has found a file missing, and cannot end itself.
    stopped_ = true;
    cluster_.outbox.Close();
    timer_.Set(async::Time::min(), [this] {
      Stop(Error(Reason::kUnavailable, "its identity's file is gone; put it back, and restart"),
           [] {});
    });
  }
  return !stopped_;
}

void Replication::LookAtFiles() {
  files_->peers.Look();
  if (!CheckFolderIsThere()) return;
  timer_.Set(cluster_.Now() + kLookAtFilesEvery, [this] { LookAtFiles(); });
  std::vector<Identity> identities = config::LoadOtherIdentities(paths_);
  // Another replica that shares the folder may have been the one to be told.
  const auto on_file = config::LoadIdentity(paths_);
  const bool switched =
      on_file && on_file->fingerprint() != node_->identity().fingerprint() &&
      config::MayExist(config::OldIdentityPath(paths_, node_->identity().fingerprint()));
  if (switched) reload_();
  identities.insert(identities.begin(), node_->identity());
  cluster_.SetIdentities(identities);
  files_->invitations.ScanIfDue();
}

void Replication::Share(async::Callback<Status> done) {
  LookAtFiles();
  if (!stopped_) files_->invitations.Scan();
  cluster_.tasks.Start(cluster_.Flush(), [done = std::move(done)](const Status& told) {
    done(told ? told : Error(Reason::kDeadlineExceeded, told.error().message()));
  });
}

void Replication::AwaitStart(async::Callback<Status> done) {
  cluster_.tasks.Start(cluster_.AwaitStart(), std::move(done));
}

void Replication::Leave(async::Job done) {
  Stop(Error(Reason::kUnavailable, "pqkxd is stopping"), std::move(done));
}

void Replication::Stop(const Error& why, async::Job done) {
  stopped_ = true;
  timer_.Cancel();
  files_->copies.Close();
  cluster_.Leave(why, std::move(done));
}

void Replication::Describe(client::DaemonStatus& status) const {
  cluster_.Describe(status);
  if (const Status& saved = files_->copies.last_outcome(); !saved) {
    status.problems.push_back("this replica cannot keep its copy of who has joined: " +
                              saved.error().message());
  }
  if (const auto problem = files_->registrar.Problem()) status.problems.push_back(*problem);
  if (const auto& barred = files_->peers.barred(); !barred.empty()) {
    status.problems.push_back(
        "peer " + Quoted(*barred.begin()) +
        (barred.size() > 1 ? ", like " + std::to_string(barred.size() - 1) + " more," : "") +
        " was removed at another replica, or given another fingerprint, and is not served here; "
        "do the same here, and to have it back remove it and add it again");
  }
}

}  // namespace pqkx::server
