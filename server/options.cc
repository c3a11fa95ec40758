#include "server/options.h"

namespace pqkx::server {

std::vector<const Kem*> EveryKem(const Catalog& catalog) {
  std::vector<const Kem*> kems(catalog.kems().begin(), catalog.kems().end());
  kems.insert(kems.end(), catalog.hybrids().begin(), catalog.hybrids().end());
  return kems;
}

Result<Configuration> Configuration::Load(const Options& options) {
  config::Settings settings = PQKX_TRY(config::LoadSettings(options.paths));
  if (options.listen) settings.listen = *options.listen;
  if (options.metrics) settings.metrics = *options.metrics;
  if (options.trusted_proxies) settings.trusted_proxies = *options.trusted_proxies;
  if (options.etcd) settings.etcd = *options.etcd;
  if (options.allow) settings.allow = *options.allow;
  if (options.log_level) settings.log_level = *options.log_level;
  settings.audit |= options.audit;

  auto allowed = AllowList::Parse(settings.allow, options.kems);
  if (!allowed) {
    return Error(allowed.error().reason(),
                 options.allow ? "--allow" : options.paths.settings().string(), ": ",
                 allowed.error().message());
  }
  return Configuration{std::move(settings), *std::move(allowed)};
}

size_t Configuration::RequestLimit() const {
  const size_t chosen = settings.limits.message_bytes;
  return chosen != 0 ? chosen : allowed.LargestRequestBytes();
}

}  // namespace pqkx::server
