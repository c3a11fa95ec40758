#pragma once

#include "common/net/reactor.h"
#include "pqkx/config/peer_folder.h"
#include "server/node/node.h"
#include "server/options.h"

namespace pqkx::server {

// Keeps a node in line with its files. It lives on the node's executor, and does its work in short
// slices, so that a folder of thousands delays no handshake.
class Reloader {
 public:
  using ChangePeers = async::Callback<const config::PeerFolder::Changes&>;

  // Reads the peers. `started_with` is what the node was made from. `change_peers` gives them to
  // it.
  Reloader(Node& node, net::Reactor& reactor, Options options, Configuration started_with,
           ChangePeers change_peers);

  // Reads every file again. All that can take effect does; `done` is told what could not.
  void Reload(async::Callback<Status> done);

  // How the settings on file now differ from those in effect.
  std::optional<std::string> SettingsProblem() const;

  // Ends any reload that is under way.
  void Close();

 private:
  void Apply(const config::PeerFolder::Changes& changes);
  void Update();
  void AwaitEvents();
  Status ReadSettings();
  Status ReadIdentity();
  Status Report();

  Node& node_;
  async::Executor& executor_;
  net::Reactor& reactor_;
  const Options options_;
  const Configuration started_with_;
  ChangePeers change_peers_;
  config::PeerFolder folder_;
  async::Timer timer_;
  async::Time slice_due_;
  async::Handle events_;  // For the reactor's thread alone.

  Status settings_;
  Status identity_;
  std::string reported_;
  std::vector<async::Callback<Status>> waiting_;
  bool closed_ = false;
};

}  // namespace pqkx::server
