// Every scheme that pqkx knows, on one back end. Catalogs live as long as the program.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pqkx/kem.h"

namespace pqkx {

inline constexpr std::string_view kDefaultScheme = "x-wing";

class Catalog {
 public:
  // On the fastest back end that this processor runs, or the one that PQKX_BACKEND names.
  // Fails if that variable names one that does not run here.
  // PQKX_X25519=openssl selects OpenSSL's X25519 on every back end, and any other value fails.
  static Result<const Catalog*> Active();

  // One for each back end that this processor runs, portable first. All give the same bytes.
  static std::vector<const Catalog*> OnEveryBackend();

  std::string_view backend() const { return backend_; }
  std::span<const Kem* const> kems() const { return kems_; }

  // `x25519+NAME` for each NAME in kems().
  std::span<const Kem* const> hybrids() const { return hybrids_; }

  // Takes a name as a person types it: "MLKEM768" and "ML_KEM_768" are "ml-kem-768". Finds hybrids
  // too.
  Result<const Kem*> Find(std::string_view name) const;

 private:
  explicit Catalog(size_t backend_index);
  static const Catalog& On(size_t backend_index);

  std::string_view backend_;
  std::vector<std::unique_ptr<Kem>> owned_;
  std::vector<const Kem*> kems_;
  std::vector<const Kem*> hybrids_;
};

// Catalog::Active(), then Find.
Result<const Kem*> FindKem(std::string_view name);

// The end of a message about an unknown scheme. It suggests a near spelling or the same family
// from `among`, and never another scheme, which might be a broken one.
std::string SchemeAdvice(std::string_view name, std::span<const Kem* const> among);

}  // namespace pqkx
