// Reads the settings of one TOML file. Ask for each known setting, then call Finish.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <variant>
#include <vector>

#include "pqkx/result.h"
#include "pqkx/secret.h"

namespace pqkx::config {

inline constexpr int kFormatVersion = 1;

// Refuses a file past 64 KiB, or past PQKX_MAX_CONFIG_KIB: no file can state its own limit.
Result<SecretBytes> ReadConfigFile(const std::filesystem::path& path);

// A setting in a section is named "section.key". One that is absent leaves `out` as it was.
// A list of texts reads as one text, with commas between them.
class TomlReader {
 public:
  // Refuses a later format version. A file that states none has version 1.
  static Result<TomlReader> Parse(std::string_view toml, const std::filesystem::path& path);

  // `use` takes the text and returns a Status.
  void UseText(const std::string& name, auto use) {
    const std::string* text = FindText(name);
    const Status used = text != nullptr ? use(*text) : Status();
    if (!used) Refuse(name, used.error().message());
  }

  // `parse` takes the text and returns a Result.
  void ReadText(const std::string& name, auto parse, auto& out) {
    UseText(name, [&](const std::string& text) -> Status {
      out = PQKX_TRY(parse(text));
      return {};
    });
  }

  // The same for a list that may be empty, which ReadText refuses.
  void ReadList(const std::string& name, auto parse, auto& out) {
    if (!Has(name) || !std::holds_alternative<EmptyList>(entries_.at(name).value)) {
      return ReadText(name, parse, out);
    }
    known_.push_back(name);
    out.clear();
  }

  void ReadInteger(const std::string& name, int least, int most, int& out);
  void ReadBoolean(const std::string& name, bool& out);
  bool Has(const std::string& name) const { return entries_.contains(name); }

  // The names N of the sections [group.N], whose settings are named "group.N.key".
  std::vector<std::string> ReadSections(const std::string& group);

  // Records a fault in the named setting, unless there is an earlier one.
  void Refuse(const std::string& name, std::string_view why);

  // An unknown setting is reported before other faults, since a misspelling may be their cause.
  Status Finish() const;

 private:
  struct EmptyList {};
  struct Entry {
    uint32_t line;
    std::variant<std::monostate, std::string, int64_t, bool, EmptyList> value;
    bool is_section = false;
  };

  explicit TomlReader(std::string path) : path_(std::move(path)) {}
  const Entry* Find(const std::string& name);
  const std::string* FindText(const std::string& name);
  Error ErrorAt(const std::string& name, std::string_view message) const;

  std::string path_;
  std::map<std::string, Entry> entries_;
  std::vector<std::string> known_;
  Status first_fault_;
};

}  // namespace pqkx::config
