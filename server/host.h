#pragma once

#include <map>
#include <memory>
#include <string>

#include "common/rpc/event_loop.h"
#include "server/options.h"
#include "server/peers/peer.h"
#include "server/system/folder_watch.h"

namespace pqkx::server {

// The state that the services share. Only the event loop's thread touches it, so it has no locks.
class Host {
 public:
  using Peers = std::map<std::string, std::shared_ptr<Peer>, std::less<>>;

  // `peer_files` must have been watching since before `configuration` was loaded.
  Host(rpc::EventLoop& loop, Options options, Identity identity, Configuration configuration,
       FolderWatch& peer_files, Metrics& metrics);

  // Reads the files again. If one is wrong, nothing changes.
  Status Reload();

  // Wipes the keys and ends every stream.
  void Close();

  // These notice a change in the folder of peers first, so a peer is known once its file is there.
  const Peers& CurrentPeers();
  Result<std::shared_ptr<Peer>> FindPeer(std::string_view name);
  std::shared_ptr<Peer> FindPeer(const Fingerprint& fingerprint);  // Null for a stranger.

  rpc::EventLoop& loop() { return loop_; }
  Metrics& metrics() { return metrics_; }
  Scheduler& scheduler() { return scheduler_; }
  StreamTable& streams() { return streams_; }

  const Identity& identity() const { return identity_; }
  const config::Paths& paths() const { return options_.paths; }
  const config::Limits& limits() const { return settings_.limits; }
  size_t largest_request_bytes() const { return largest_request_bytes_; }
  const std::shared_ptr<const AllowList>& allowed() const { return allowed_; }
  const std::string& reload_error() const { return reload_error_; }

 private:
  void ReloadUnasked();
  Status TakeUp(Result<Configuration> loaded);
  void Apply(Configuration configuration);
  void PollPeerFiles();

  rpc::EventLoop& loop_;
  const Options options_;
  const Identity identity_;
  const config::Settings settings_;  // As at the start.
  const size_t largest_request_bytes_;
  FolderWatch& peer_files_;
  Metrics& metrics_;
  Scheduler scheduler_;
  StreamTable streams_;
  rpc::Timer poll_timer_;
  rpc::Timer settle_timer_;

  bool settling_ = false;
  bool closed_ = false;
  std::shared_ptr<const AllowList> allowed_;
  Peers peers_;
  std::map<Fingerprint, std::shared_ptr<Peer>> by_fingerprint_;
  std::string reload_error_;
};

}  // namespace pqkx::server
