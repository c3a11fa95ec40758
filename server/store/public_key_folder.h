#pragma once

#include <filesystem>

#include "common/exchange/initiator.h"

namespace pqkx::server {

// A file for each peer that this host has called, named by its fingerprint. Losing one costs a
// round trip, so nothing is synced, and a folder that cannot be written earns only a warning.
class PublicKeyFolder final : public exchange::PublicKeyCache {
 public:
  explicit PublicKeyFolder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Bytes Find(const Fingerprint& fingerprint) override;
  void Keep(const PublicIdentity& identity) override;
  void Forget(const Fingerprint& fingerprint) override;

 private:
  std::filesystem::path folder_;
  bool warned_ = false;
};

}  // namespace pqkx::server
