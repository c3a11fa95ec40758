#include "server/system/membership.h"

#include "common/config/peer_file.h"
#include "common/config/record_files.h"

namespace pqkx::server {

Membership::Membership(Node& node, config::FileFollower& follower, config::Paths paths,
                       StateFolder& state, Replication* replication)
    : node_(node),
      follower_(follower),
      paths_(std::move(paths)),
      state_(state),
      replication_(replication),
      list_(node.environment().executor, node.environment().workers, node.environment().monitor,
            paths_.remembered_peers(), &state) {
  if (replication) {
    replication->Serve(node, follower, [this] { list_.Rewrite(); });
  } else {
    folders_.emplace(node.environment().executor, node.environment().workers,
                     node.environment().monitor, follower, paths_, state);
  }
  node.push_receiver().set_store(pushed_);
  push_sender_.emplace(node, registry());
  Members& members = members_.emplace(node, registry(), list_);
  enroller_.emplace(node, members, registry(), config::WallTimeNow);
  const auto apply = [&members](bool folder_is_sound) {
    members.set_folder_is_sound(folder_is_sound);
    members.Apply();
  };
  follower.Follow({.path = paths_.peers(),
                   .wants = config::IsPeerFile,
                   .take = std::bind_front(&Members::SetFile, &members),
                   .done = apply,
                   .waits_for_editors = true},
                  node.Now());
  members.Apply();
  members.NoteFormerPeers();
  if (members.Remembers(/*had_joined=*/false)) follower.Expect(paths_.peers());
  if (members.Remembers(/*had_joined=*/true)) follower.Expect(paths_.joined_peers());
}

void Membership::RemovePeer(const std::string& name, async::Callback<Result<bool>> done) {
  const auto forget_pushes = [this, name, done = std::move(done)](const Result<bool>& removed) {
    if (!removed) return done(removed);
    push_sender_->Forget(name, [done, removed] { done(removed); });
  };
  if (replication_) return members_->Remove(name, forget_pushes);
  forget_pushes(members_->RemoveAlone(name, [&] {
    follower_.Read(config::RecordPath(paths_, config::kJoined / name), node_.Now());
    follower_.Read(config::PeerPath(paths_, name), node_.Now());
  }));
}

void Membership::Close() {
  list_.Close();
  if (folders_) folders_->Close();
}

std::vector<Error> Membership::faults() {
  std::vector<Error> all = members_->faults();
  if (const Status uses = folders_ ? folders_->CheckUses() : Status(); !uses) {
    all.push_back(uses.error());
  }
  return all;
}

void Membership::Describe(client::DaemonStatus& status) {
  if (replication_) replication_->Describe(status);
  if (const Status there = state_.Check(); !there) {
    status.problems.push_back(there.error().message());
  } else if (const Status kept = list_.Check(); !kept) {
    status.problems.push_back("the list of the names that files have stated: " +
                              kept.error().message());
  }
  status.waiting = enroller_->Waiting();
  if (auto problem = enroller_->Problem()) status.problems.push_back(*std::move(problem));
}

}  // namespace pqkx::server
