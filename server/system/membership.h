#pragma once

#include "server/node/members.h"
#include "server/node/push_sender.h"
#include "server/store/folder_registry.h"
#include "server/store/journal_file.h"
#include "server/store/push_folder.h"
#include "server/system/replication.h"

namespace pqkx::server {

// Puts a node's Members together with the real files and registry. It lives on the node's executor.
class Membership {
 public:
  // Reads the peers, and gives them to the node. `replication` is null for one daemon.
  Membership(Node& node, config::FileFollower& follower, config::Paths paths, StateFolder& state,
             Replication* replication);

  Replication* replication() { return replication_; }
  Registry& registry() { return replication_ ? replication_->registry() : *folders_; }
  Members& members() { return *members_; }
  Enroller& enroller() { return *enroller_; }

  // For `pqkx peer remove`.
  void RemovePeer(const std::string& name, async::Callback<Result<bool>> done);

  // What is wrong with the peers and the records, beyond what the follower knows.
  std::vector<Error> faults();
  void Describe(client::DaemonStatus& status);

  // Before the workers stop.
  void Close();

 private:
  Node& node_;
  config::FileFollower& follower_;
  const config::Paths paths_;
  StateFolder& state_;
  Replication* const replication_;
  JournalFile list_;
  std::optional<FolderRegistry> folders_;
  PushFolder pushed_{paths_, state_};
  std::optional<PushSender> push_sender_;
  std::optional<Members> members_;
  std::optional<Enroller> enroller_;
};

}  // namespace pqkx::server
