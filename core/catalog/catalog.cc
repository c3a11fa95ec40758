#include "pqkx/catalog.h"

#include "catalog/backends.h"
#include "catalog/scheme_kem.h"
#include "pqkx/text.h"
#include "schemes/openssl/kems.h"

namespace pqkx {

Catalog::Catalog(size_t backend_index) {
  const Backend& backend = *RunnableBackends()[backend_index];
  backend_ = backend.name;
  const auto keep = [this](std::unique_ptr<Kem> kem) {
    return owned_.emplace_back(std::move(kem)).get();
  };
  for (const Family* family : backend.families) {
    for (const Scheme& scheme : family->sets) kems_.push_back(keep(MakeKem(*family, scheme)));
  }
  kems_.insert(kems_.begin(), keep(MakeXWing(**Find("ml-kem-768"))));
  const Kem* x25519 = kems_.emplace_back(keep(MakeX25519()));
  kems_.push_back(keep(MakeEcdhP256()));
  kems_.push_back(keep(MakeRsa3072()));
  for (const Kem* kem : kems_) hybrids_.push_back(keep(MakeHybrid(*kem, *x25519)));
}

// Never destroyed, so a key may outlive main().
const Catalog& Catalog::On(size_t backend_index) {
  static const auto* const catalogs = [] {
    auto* all = new std::vector<Catalog>;
    for (size_t i = 0; i < RunnableBackends().size(); ++i) all->push_back(Catalog(i));
    return all;
  }();
  return (*catalogs)[backend_index];
}

Result<const Catalog*> Catalog::Active() {
  static const Result<size_t> chosen = ChosenBackend();
  if (!chosen) return chosen.error();
  return &On(*chosen);
}

std::vector<const Catalog*> Catalog::OnEveryBackend() {
  std::vector<const Catalog*> catalogs(RunnableBackends().size());
  for (size_t i = 0; i < catalogs.size(); ++i) catalogs[i] = &On(i);
  return catalogs;
}

Result<const Kem*> Catalog::Find(std::string_view name) const {
  const std::string lower = ToLower(name);
  for (const auto& kem : owned_) {
    if (kem->name() == lower) return kem.get();
  }
  std::vector<std::string_view> names(owned_.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = owned_[i]->name();
  return Error(Reason::kNotFound, "unknown scheme ", Quoted(name), "; did you mean '",
               Nearest(name, names), "'? `pqkx schemes` lists them all");
}

Result<const Kem*> FindKem(std::string_view name) {
  return PQKX_TRY(Catalog::Active())->Find(name);
}

}  // namespace pqkx
