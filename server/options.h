#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pqkx/catalog.h"
#include "pqkx/config/settings.h"
#include "server/node/allow_list.h"

namespace pqkx::server {

// What a daemon is started with. Each optional value overrides the one in pqkxd.toml.
struct Options {
  config::Paths paths;
  std::vector<const Kem*> kems;  // Those that `allow` chooses among.
  std::optional<config::Listen> listen;
  std::optional<client::Address> metrics;
  std::optional<config::AddressRanges> trusted_proxies;
  std::optional<config::EtcdUrls> etcd;
  std::optional<std::string> allow;
  std::optional<std::string> log_level;
  bool audit = false;
};

// Its schemes and their hybrids.
std::vector<const Kem*> EveryKem(const Catalog& catalog);

// The options and pqkxd.toml together.
struct Configuration {
  static Result<Configuration> Load(const Options& options);

  // The size of the largest request to accept.
  size_t RequestLimit() const;

  config::Settings settings;
  AllowList allowed;
};

}  // namespace pqkx::server
