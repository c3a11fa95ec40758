// Helpers for messages about what a user or a remote caller typed.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pqkx {

std::string ToLower(std::string_view text);

// `text` in single quotes, safe for a log or a terminal: any byte but printable ASCII becomes
// \xNN, and it is cut after 80 bytes.
std::string Quoted(std::string_view text);

// A name in lower case, without the hyphens, underscores and spaces that people put in or leave
// out.
std::string BareName(std::string_view name);

// The end of a message about an unknown `word`: "; did you mean 'x'?" if a candidate is a slip of
// the fingers away, and otherwise "".
std::string Suggestion(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace pqkx
