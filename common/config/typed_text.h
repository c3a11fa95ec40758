// Text as people type and paste it.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace pqkx::config {

inline std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

inline constexpr std::string_view kListSeparators = ", \t\r\n";

// Leaves out empty pieces.
inline std::vector<std::string_view> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;) {
    at += pieces.emplace_back(text.substr(at, text.find_first_of(separators, at) - at)).size();
  }
  return pieces;
}

// A letter or digit, then only letters, digits and `punctuation`. So it is never taken for an
// option, a hidden file or a parent folder.
inline bool IsWord(std::string_view text, std::string_view punctuation) {
  const auto is_alphanumeric = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  return !text.empty() && is_alphanumeric(text[0]) && std::ranges::all_of(text, [&](char c) {
    return is_alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
  });
}

}  // namespace pqkx::config
