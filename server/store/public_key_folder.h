#pragma once

#include <filesystem>

#include "common/exchange/initiator.h"
#include "server/store/state_folder.h"

namespace pqkx::server {

// A file for each peer that this host has called, named by its fingerprint. Losing one costs a
// round trip, so none is synced, and a folder that cannot be written earns only a warning.
class PublicKeyFolder final : public exchange::PublicKeyCache {
 public:
  explicit PublicKeyFolder(StateFolder& state)
      : state_(state), folder_(state.path() / "public-keys") {}

  Bytes Find(const Fingerprint& fingerprint) override;
  void Keep(const PublicIdentity& identity) override;
  void Forget(const Fingerprint& fingerprint) override;

 private:
  StateFolder& state_;
  std::filesystem::path folder_;
  bool warned_ = false;
};

}  // namespace pqkx::server
