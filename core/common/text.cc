#include "pqkx/text.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "pqkx/bytes.h"

namespace pqkx {
namespace {

// A remote caller chooses the text, so this bounds the work and the reply.
constexpr size_t kLongestText = 80;

// An edit adds, drops or replaces a letter, or exchanges two neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 0; i < a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({above[j] + (a[i] == b[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string Quoted(std::string_view text) {
  std::string quoted = "'";
  for (const uint8_t byte : AsBytes(text.substr(0, kLongestText))) {
    if (byte >= ' ' && byte <= '~') {
      quoted += static_cast<char>(byte);
    } else {
      quoted += "\\x" + ToHex({&byte, 1});
    }
  }
  return quoted + (text.size() > kLongestText ? "...'" : "'");
}

std::string BareName(std::string_view name) {
  std::string bare = ToLower(name);
  std::erase_if(bare, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return bare;
}

std::string Suggestion(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string bare = BareName(word.substr(0, kLongestText));
  // One edit is a slip in a word of two letters or more, and two are in a word of eight.
  size_t too_far = bare.size() >= 8 ? 3 : std::min<size_t>(bare.size(), 2);
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    const std::string other = BareName(candidate);
    if (other.size() >= bare.size() + too_far || bare.size() >= other.size() + too_far) continue;
    if (const size_t distance = EditDistance(bare, other); distance < too_far) {
      too_far = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : "; did you mean " + Quoted(nearest) + "?";
}

}  // namespace pqkx
