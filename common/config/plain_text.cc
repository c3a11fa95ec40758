#include "common/config/plain_text.h"

#include <absl/strings/str_replace.h>

#include <boost/locale/utf.hpp>

namespace pqkx::config {

Result<std::string_view> FileText(std::string_view contents) {
  if (contents.starts_with("\xff\xfe") || contents.find('\0') != std::string_view::npos) {
    return Error(Reason::kInvalidArgument, "is not UTF-8 text, but perhaps UTF-16");
  }
  return contents.substr(contents.starts_with("\ufeff") ? 3 : 0);
}

std::string WithPlainSpaces(std::string_view text) {
  // A lone A0 is the no-break space of Windows' code pages.
  return absl::StrReplaceAll(
      {text.data(), text.size()},
      {{"\u00a0", " "}, {"\xa0", " "}, {"\u202f", " "}, {"\u200b", ""}, {"\ufeff", ""}});
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (auto next = text.begin(); next != text.end();) {
    const auto start = next;
    const char32_t code = boost::locale::utf::utf_traits<char>::decode(next, text.end());
    if (code > 0x10ffff) next = start + 1;
    const bool steers = code < ' ' || (code >= 0x7f && code <= 0x9f) ||
                        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    printable += steers || code > 0x10ffff ? "?" : std::string_view(start, next);
  }
  return printable;
}

}  // namespace pqkx::config
