#pragma once

#include "server/node/push_receiver.h"
#include "server/store/state_folder.h"

namespace pqkx::server {

// STATE/pushed, with a file for each peer that has pushed settings to this host.
class PushFolder final : public PushStore {
 public:
  PushFolder(config::Paths paths, StateFolder& state) : paths_(std::move(paths)), state_(state) {}

  Result<config::ReceivedPush> Load(const config::Peer& file) override;
  Status Save(const std::string& peer, const config::ReceivedPush& push) override;
  Status CheckLasting() override;

 private:
  const config::Paths paths_;
  StateFolder& state_;
};

}  // namespace pqkx::server
