// The names under which a host asks to join, when nobody has chosen one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pqkx/identity.h"

namespace pqkx::config {

// One or two valid names for a peer, whatever the host's name is. The second is for when the hub
// refuses the first as taken, or knows this identity by another.
std::vector<std::string> JoiningNames(std::string_view host_name, const Fingerprint& own);

}  // namespace pqkx::config
