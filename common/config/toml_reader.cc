#include "common/config/toml_reader.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "common/config/plain_text.h"
#include "common/config/typed_text.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

constexpr int kDeepestNesting = 8;
constexpr int kMostSettings = 1000;

// The length of the string at the start of `text`, with its quotes.
size_t StringLength(std::string_view text) {
  const char quote = text[0];
  const bool multiline = text.starts_with(std::string(3, quote));
  const std::string closing(multiline ? 3 : 1, quote);
  size_t at = closing.size();
  while (at < text.size() && !text.substr(at).starts_with(closing)) {
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  }
  // Such a string may itself end in quotes.
  return std::min(multiline ? text.find_first_not_of(quote, at) : at + 1, text.size());
}

// toml++ recurses once for each part of a dotted key, with no limit, and takes time quadratic in
// the number of tables. It stops at the first fault, so this need be right only up to there.
Status CheckShape(std::string_view toml, const std::filesystem::path& path) {
  int brackets = 0;
  int dots = 0;
  int settings = 0;
  for (size_t at = 0; at < toml.size(); ++at) {
    const char letter = toml[at];
    if (letter == '#') at = std::min(toml.find('\n', at), toml.size()) - 1;
    if (letter == '"' || letter == '\'') at += StringLength(toml.substr(at)) - 1;
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') --brackets;
    if (letter == '.') ++dots;
    if (letter == '\n' || letter == ',') dots = 0;
    if (letter == '=' || letter == '[') ++settings;
    if (brackets + dots <= kDeepestNesting && settings <= kMostSettings) continue;
    return Error(Reason::kInvalidArgument, path.string(), " line ",
                 1 + std::ranges::count(toml.substr(0, at), '\n'), ": it is past the limit of ",
                 kDeepestNesting, " levels of nesting or ", kMostSettings,
                 " settings; check that it is the right file, and that text is in quotes");
  }
  return {};
}

// toml++ describes a slip by what it took it for, such as an unquoted address as a faulty
// "floating-point", so the usual ones are named here.
std::string_view AdviceFor(std::string_view toml, const toml::parse_error& error) {
  for (auto line = error.source().begin.line; line > 1; --line) {
    toml.remove_prefix(toml.find('\n') + 1);
  }
  const std::string_view line = toml.substr(0, toml.find_first_of("#\n"));
  const auto has = [line](const char* text) { return line.find(text) != std::string_view::npos; };
  if (std::ranges::any_of(std::array{"\u201c", "\u201d", "\u2018", "\u2019"}, has)) {
    return "use straight quotes, not curly ones";
  }
  if (line.starts_with("```")) return "take out the lines of backticks";
  if (Trimmed(line).find('\r') != std::string_view::npos) return "end each line with LF or CR LF";
  if (has("\u00a0")) return "type an ordinary space in place of the no-break one";
  if (has("=") && !has("\"") && !has("'") &&
      error.description().find("redefine") == std::string_view::npos) {
    return "put text in double quotes, as in name = \"value\", a number in digits alone, and true "
           "or false in lower case";
  }
  return "expected UTF-8 text with lines such as name = \"value\"";
}

}  // namespace

Result<TomlReader> TomlReader::Parse(std::string_view toml, const std::filesystem::path& path) {
  if (const auto text = FileText(toml); !text) {
    return Error(Reason::kInvalidArgument, path.string(), ' ', text.error().message(),
                 "; save it as UTF-8");
  }
  PQKX_TRY(CheckShape(toml, path));
  toml::table document;
  try {
    document = toml::parse(toml);
  } catch (const toml::parse_error& error) {
    return Error(Reason::kInvalidArgument, path.string(), " line ", error.source().begin.line, ": ",
                 error.description(), "; ", AdviceFor(toml, error));
  }

  TomlReader reader(path.string());
  const auto add = [&](std::string name, const toml::node& node, bool may_be_section = true) {
    Entry entry{.line = node.source().begin.line, .is_section = may_be_section && node.is_table()};
    if (const auto* text = node.as_string()) entry.value = text->get();
    if (const auto* number = node.as_integer()) entry.value = number->get();
    if (const auto* flag = node.as_boolean()) entry.value = flag->get();
    if (node.is_array() && node.as_array()->empty()) entry.value = EmptyList();
    if (const auto* list = node.as_array(); list && list->is_homogeneous<std::string>()) {
      std::string items;
      for (const toml::node& item : *list) items += "," + item.as_string()->get();
      entry.value = items.substr(1);
    }
    if (!reader.entries_.emplace(name, std::move(entry)).second)
      reader.Refuse(name, "it is set twice");
  };
  for (const auto& [key, node] : document) {
    if (const auto* section = node.as_table()) {
      for (const auto& [inner_key, inner] : *section) {
        const std::string name = std::string(key.str()).append(".").append(inner_key.str());
        add(name, inner);
        if (!inner.is_table()) continue;
        for (const auto& [last_key, last] : *inner.as_table()) {
          add((name + ".").append(last_key.str()), last, /*may_be_section=*/false);
        }
      }
    } else {
      add(std::string(key.str()), node);
    }
  }

  int version = kFormatVersion;
  reader.ReadInteger("version", 1, INT32_MAX, version);
  if (version > kFormatVersion) {
    return reader.ErrorAt("version", "this is format version " + std::to_string(version) +
                                         ", from a later release; upgrade pqkx");
  }
  return reader;
}

const TomlReader::Entry* TomlReader::Find(const std::string& name) {
  known_.push_back(name);
  const auto found = entries_.find(name);
  return found != entries_.end() ? &found->second : nullptr;
}

const std::string* TomlReader::FindText(const std::string& name) {
  const Entry* entry = Find(name);
  if (entry == nullptr) return nullptr;
  const auto* text = std::get_if<std::string>(&entry->value);
  if (std::holds_alternative<EmptyList>(entry->value)) Refuse(name, "the list may not be empty");
  if (text == nullptr) Refuse(name, "expected text in double quotes");
  return text;
}

void TomlReader::ReadInteger(const std::string& name, int least, int most, int& out) {
  const Entry* entry = Find(name);
  if (entry == nullptr) return;
  const auto* number = std::get_if<int64_t>(&entry->value);
  if (number != nullptr && *number >= least && *number <= most) {
    out = static_cast<int>(*number);
  } else {
    Refuse(name, "expected a whole number from " + std::to_string(least) + " to " +
                     std::to_string(most) + ", without quotes");
  }
}

void TomlReader::ReadBoolean(const std::string& name, bool& out) {
  const Entry* entry = Find(name);
  if (entry == nullptr) return;
  if (const auto* flag = std::get_if<bool>(&entry->value)) {
    out = *flag;
  } else {
    Refuse(name, "expected true or false, without quotes");
  }
}

std::vector<std::string> TomlReader::ReadSections(const std::string& group) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_section || !name.starts_with(group + ".")) continue;
    known_.push_back(name);
    names.push_back(name.substr(group.size() + 1));
  }
  return names;
}

void TomlReader::Refuse(const std::string& name, std::string_view why) {
  if (first_fault_) first_fault_ = ErrorAt(name, (name + ": ").append(why));
}

Status TomlReader::Finish() const {
  const std::vector<std::string_view> known(known_.begin(), known_.end());
  for (const auto& [name, entry] : entries_) {
    if (std::ranges::find(known, name) != known.end()) continue;

    // A known key under the wrong heading is nearer than any misspelling.
    const auto key = [](std::string_view full) { return full.substr(full.rfind('.') + 1); };
    const auto misplaced = std::ranges::find(known, key(name), key);
    return ErrorAt(name, "unknown setting " + Quoted(name) +
                             Suggestion(misplaced != known.end() ? *misplaced : name, known));
  }
  return first_fault_;
}

Error TomlReader::ErrorAt(const std::string& name, std::string_view message) const {
  const std::string line = Has(name) ? " line " + std::to_string(entries_.at(name).line) : "";
  return Error(Reason::kInvalidArgument, path_, line, ": ", message);
}

Result<SecretBytes> ReadConfigFile(const std::filesystem::path& path) {
  uint16_t kib = 64;
  if (const char* chosen = std::getenv("PQKX_MAX_CONFIG_KIB")) {
    const char* const end = chosen + std::strlen(chosen);
    const auto parsed = std::from_chars(chosen, end, kib);
    if (parsed.ec != std::errc() || parsed.ptr != end || kib == 0) {
      return Error(Reason::kInvalidArgument, "PQKX_MAX_CONFIG_KIB must be from 1 to 65535, not ",
                   Quoted(chosen));
    }
  }
  return ReadFile(path, kib * size_t{1024});
}

}  // namespace pqkx::config
