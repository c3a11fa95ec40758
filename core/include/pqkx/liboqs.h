// liboqs, if this build links it. Its schemes are named oqs:NAME, and are only for measurement.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pqkx::liboqs {

inline constexpr std::string_view kPrefix = "oqs:";

// None in a build without it.
std::optional<std::string> Version();

// What has replaced the specification that a KEM of liboqs, or its hybrid, follows. None if no
// change is known, and for any other name.
std::optional<std::string> SupersededBy(std::string_view kem);

}  // namespace pqkx::liboqs
