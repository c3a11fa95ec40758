#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pqkx/kem.h"

namespace pqkx::server {

// The schemes that an Offer may name.
class AllowList {
 public:
  // A tier leaves out the schemes with larger messages; their names or `all` bring them in.
  static constexpr size_t kLargeMessageBytes = size_t{64} * 1024;

  // Chooses among `kems`. `list` holds tiers, names or `all`, separated by commas. Empty means
  // "standard,research".
  static Result<AllowList> Parse(std::string_view list, const std::vector<const Kem*>& kems);

  std::span<const Kem* const> kems() const { return kems_; }

  // No request for an allowed scheme is larger. At least kLargeMessageBytes, so that an offer of
  // most other schemes is read too, and is told what is allowed.
  size_t LargestRequestBytes() const;

 private:
  explicit AllowList(std::vector<const Kem*> kems) : kems_(std::move(kems)) {}

  std::vector<const Kem*> kems_;
};

}  // namespace pqkx::server
