#include "common/http2/grpc_headers.h"

#include <array>
#include <charconv>

#include "pqkx/bytes.h"

namespace pqkx::http2 {

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const uint8_t& byte : AsBytes(text)) {
    // HTTP/2 allows no space at either end of a value.
    const bool at_an_end = encoded.empty() || &byte == &AsBytes(text).back();
    if (byte < ' ' || byte > '~' || byte == '%' || (byte == ' ' && at_an_end)) {
      encoded += "%" + ToHex({&byte, 1});
    } else {
      encoded += static_cast<char>(byte);
    }
  }
  return encoded;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escaped =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

std::optional<int> ParseDecimal(std::string_view text) {
  int number = 0;
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), number);
  if (error != std::errc() || end != first + text.size() || number < 0) return std::nullopt;
  return number;
}

std::optional<async::Duration> ParseTimeout(std::string_view text) {
  using namespace std::chrono_literals;
  constexpr std::string_view kLetters = "HMSmun";
  constexpr std::array<async::Duration, kLetters.size()> kUnits{1h, 1min, 1s, 1ms, 1us, 1ns};
  if (text.empty()) return std::nullopt;
  const size_t unit = kLetters.find(text.back());
  const std::optional<int> count = ParseDecimal(text.substr(0, text.size() - 1));
  if (unit == std::string_view::npos || !count || *count > std::chrono::years(1) / kUnits[unit]) {
    return std::nullopt;
  }
  return *count * kUnits[unit];
}

}  // namespace pqkx::http2
