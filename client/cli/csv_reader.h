// CSV as in RFC 4180, with any separator and any kind of line ending.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pqkx/result.h"

namespace pqkx::cli {

class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool done() const { return rest_.empty(); }

  // Where the next row starts.
  size_t line() const { return line_; }

  // Fails if a quote is never closed, or past 1,000 columns.
  Result<std::vector<std::string>> ReadRow();

 private:
  // Returns '\n' for the end of a line, and for the end of the text.
  char Take();

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
};

}  // namespace pqkx::cli
