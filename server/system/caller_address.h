#pragma once

#include <string>
#include <string_view>

#include "server/node/source.h"

namespace pqkx::server {

// Where a connection comes from.
struct CallerAddress {
  // `address` is numeric. Anything else is taken as it stands.
  static CallerAddress Of(std::string_view address);

  std::string host;
  Source source;
};

}  // namespace pqkx::server
