#include <fmt/core.h>

#include "lab/result_file.h"
#include "lab/schema.h"

namespace pqkx::lab {
namespace {

std::string CsvCell(std::string text) {
  // A spreadsheet may skip blanks before a formula.
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != text.npos) {
    text.insert(0, "'");
  }
  // Some locales split at semicolons, and some programs at tabs.
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// A record's fields side by side, a nested one under a dotted name.
class CsvLine {
 public:
  CsvLine(const Run& run, const auto& row) {
    const auto add = [&](const char* name, const auto& field) { Add(name, field, true); };
    Fields(row, add);
    add("emulated", run.emulated());
    RunFields(run, add);
    names_.back() = cells_.back() = '\n';
  }

  const std::string& names() const { return names_; }
  const std::string& cells() const { return cells_; }

 private:
  template <typename T>
  void Add(const std::string& name, const T& value, bool present) {
    if constexpr (kIsOptional<T>) {
      Add(name, value.value_or(typename T::value_type{}), value.has_value() && present);
    } else if constexpr (Scalar<T>) {
      names_ += name + ',';
      const std::string text = fmt::format(std::same_as<T, double> ? "{:.3f}" : "{}", value);
      cells_ += (present ? CsvCell(text) : "") + ',';
    } else {
      Fields(value, [&](const char* inner, const auto& field) {
        Add(name + '.' + inner, field, present);
      });
    }
  }

  std::string names_;
  std::string cells_;
};

}  // namespace

std::string ToCsv(const Run& run) {
  return std::visit(
      [&]<typename Row>(const std::vector<Row>& rows) {
        std::string csv = CsvLine(run, Row{}).names();
        for (const Row& row : rows) csv += CsvLine(run, row).cells();
        return csv;
      },
      run.results);
}

}  // namespace pqkx::lab
