// Text on its way in from a file, and on its way out to a terminal or a log.
#pragma once

#include <string>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::config {

// A file's text without its byte-order mark. An error's message is to follow the name of the file.
Result<std::string_view> FileText(std::string_view contents);

// For a value that should be ASCII. No-break spaces become spaces, and zero-width ones go.
std::string WithPlainSpaces(std::string_view text);

// `text` with '?' for whatever could steer a terminal or forge a line of a log: control characters,
// marks that reorder text, and bytes that are not UTF-8.
std::string Printable(std::string_view text);

}  // namespace pqkx::config
