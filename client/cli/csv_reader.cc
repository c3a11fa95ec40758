#include "cli/csv_reader.h"

namespace pqkx::cli {

Result<std::vector<std::string>> CsvReader::ReadRow() {
  constexpr size_t kMostColumns = 1000;
  std::vector<std::string> cells(1);
  bool quoted = false;
  bool blank = true;  // So far in this cell. People put a space after a comma.
  while (cells.size() <= kMostColumns) {
    if (quoted && done()) return Error(Reason::kInvalidArgument, "a quote is never closed");
    const char letter = Take();
    if (quoted && letter == '"' && rest_.starts_with('"')) {
      cells.back() += Take();
    } else if (letter == '"' && (quoted || blank)) {
      quoted = !quoted;
      blank = false;
    } else if (!quoted && letter == '\n') {
      return cells;
    } else if (!quoted && letter == separator_) {
      cells.emplace_back();
      blank = true;
    } else {
      cells.back() += letter;
      blank &= letter == ' ';
    }
  }
  return Error(Reason::kInvalidArgument, "it is past the limit of ", kMostColumns, " columns");
}

char CsvReader::Take() {
  if (done()) return '\n';
  const char letter = rest_.front();
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  if (letter != '\r' && letter != '\n') return letter;
  ++line_;
  return '\n';
}

}  // namespace pqkx::cli
