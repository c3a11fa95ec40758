// What the gateway's files say now: its settings, and the keys and certificates for TLS.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <vector>

#include "gateway/settings.h"

namespace pqkx::gateway {

// Never changes. A connection keeps the one with which it began.
struct Configuration {
  Settings settings;
  std::map<std::string, SecretBytes> pre_shared_keys;
  std::shared_ptr<SSL_CTX> tls;
};

class ConfigurationFiles {
 public:
  explicit ConfigurationFiles(std::filesystem::path path) : path_(std::move(path)) {}

  // Reads every file, and gives the same object for as long as none has changed. A fault is an
  // error, since the broken file may have been meant to take a right away. The exception is the
  // gateway's own certificate and key, of which the last good pair stays.
  const Result<std::shared_ptr<const Configuration>>& Current();

 private:
  struct OwnPair {
    SecretBytes certificate;
    SecretBytes private_key;
  };

  Result<std::shared_ptr<const Configuration>> Load();
  Status UseCertificates(SSL_CTX& tls, const Settings& settings);
  Result<OwnPair> ReadOwnPair(const Settings& settings);
  Result<SecretBytes> Read(const std::filesystem::path& path, bool is_secret = false);
  bool HasChanged() const;

  struct Source {
    std::filesystem::path path;
    bool is_secret;
    Result<SecretBytes> contents;
  };

  const std::filesystem::path path_;
  std::vector<Source> sources_;
  std::optional<OwnPair> own_pair_;
  Result<std::shared_ptr<const Configuration>> current_{nullptr};
};

}  // namespace pqkx::gateway
