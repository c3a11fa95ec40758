// The values of gRPC's own headers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/async/clock.h"

namespace pqkx::http2 {

// For `grpc-message`. Decoding leaves a broken escape as it stands.
std::string PercentEncoded(std::string_view text);
std::string PercentDecoded(std::string_view text);

// Empty unless all of `text` is a number.
std::optional<int> ParseDecimal(std::string_view text);

// For `grpc-timeout`. Empty if it is malformed, or longer than any call lasts.
std::optional<async::Duration> ParseTimeout(std::string_view text);

}  // namespace pqkx::http2
