#include "cli/peer_list_file.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>

#include "cli/command.h"
#include "common/config/plain_text.h"
#include "common/config/typed_text.h"
#include "output/json.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using config::Trimmed;

constexpr size_t kLargestPeerList = size_t{16} << 20;
constexpr size_t kMostLinesAboveHeader = 40;
constexpr size_t kLongestHeader = size_t{64} << 10;
constexpr size_t kMostColumns = 1000;
constexpr size_t kLongestCell = 4096;  // Of a title or a setting. Other cells are never read.

Error ListFault(const auto&... parts) { return Error(Reason::kInvalidArgument, parts...); }

std::string TidyCell(std::string_view cell) {
  return std::string(Trimmed(config::WithPlainSpaces(Trimmed(cell).substr(0, kLongestCell))));
}

// What spreadsheets and databases write for no value. Several would pass for a host's name.
bool IsBlankCell(std::string_view cell) {
  constexpr std::array kBlanks{"", "-", "null", "none", "nan", "na", "n/a", "#n/a", "\\n"};
  return std::ranges::count(kBlanks, ToLower(cell)) > 0;
}

Result<std::string> TimeFromSeconds(std::string_view cell, std::string_view key) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), seconds);
  if (error != std::errc() || end != cell.data() + cell.size()) {
    return ListFault(key, "_seconds: expected a plain number, not ", Quoted(cell));
  }
  if (cell.size() > 4 && cell.size() < 8 && cell[cell.size() - 4] == '.' && seconds >= 1) {
    return ListFault(key, "_seconds: the point in ", Quoted(cell),
                     " may mark thousands; write a whole number");
  }
  return seconds == 0 && key == "keepalive" ? "off" : fmt::format("{}s", seconds);
}

struct Column {
  bool is_name = false;
  const config::PeerSetting* setting = nullptr;  // With neither, it is ignored.
  bool in_seconds = false;                       // As rotate_seconds is.

  bool operator==(const Column&) const = default;
};

// Gathers rows of cells into peers.
class ListBuilder {
 public:
  Result<Column> ColumnNamed(std::string_view title) {
    title = Trimmed(title).substr(0, kLongestCell);
    if (const auto known = columns_.find(title); known != columns_.end()) return known->second;
    if (columns_.size() == kMostColumns) return ListFault("too many columns");
    Column& column = columns_[std::string(title)];
    const std::string bare = BareName(TidyCell(title));
    column.is_name = bare == "name";
    std::vector<std::string_view> keys;
    for (const config::PeerSetting& setting : config::PeerSettings()) {
      const std::string key = BareName(setting.key);
      if (bare == key || bare == key + "seconds") column = {false, &setting, bare != key};
      keys.push_back(setting.key);
    }
    // `peer list` prints the invitation, but it is no setting.
    if (column != Column() || bare.empty() || bare == "invitation") return column;
    const std::string hint = Suggestion(bare, keys);
    if (!hint.empty()) return ListFault("unknown column ", Quoted(title), hint);
    ignored_.emplace_back(title);
    return column;
  }

  Status AddRow(const std::vector<Column>& columns, const std::vector<std::string>& cells) {
    config::Peer peer;
    std::set<std::string_view> given;
    for (size_t i = 0; i < std::min(columns.size(), cells.size()); ++i) {
      const auto& [is_name, setting, in_seconds] = columns[i];
      if (columns[i] == Column()) continue;
      if (Trimmed(cells[i]).size() > kLongestCell) {
        return ListFault("a cell is past the limit of ", kLongestCell, " bytes");
      }
      std::string cell = TidyCell(cells[i]);
      if (is_name && !peer.name.empty()) return ListFault("two columns give the name");
      if (is_name && !cell.empty()) peer.name = PQKX_TRY(config::ParsePeerName(cell));
      if (setting == nullptr || IsBlankCell(cell)) continue;
      if (in_seconds) cell = PQKX_TRY(TimeFromSeconds(cell, setting->key));
      if (!given.insert(setting->key).second) return ListFault("two columns give ", setting->key);
      if (const Status set = setting->set(peer, cell); !set) {
        return ListFault(setting->key, ": ", set.error().message());
      }
    }
    if (peer.name.empty())
      return ListFault("the name is missing; add it, or take out what is no peer");
    if (!given.contains("fingerprint")) return ListFault("the fingerprint is missing");
    if (const auto need = config::FindUnmetNeed(peer)) {
      return ListFault(need->key, ": ", need->why, ", so give its ", need->needed, " too");
    }
    return Add(std::move(peer));
  }

  std::vector<config::Peer> Finish() && {
    for (const std::string& title : ignored_) Note("ignoring column " + Quoted(title));
    return std::move(peers_);
  }

 private:
  Status Add(config::Peer peer) {
    const auto [place, is_new] = places_.emplace(peer.name, peers_.size());
    if (!is_new && peers_[place->second] == peer) return {};
    if (!is_new) return ListFault(Quoted(peer.name), " is listed twice, with different settings");
    if (peers_.size() == config::kMostPeers) {
      return ListFault("it is past the limit of ", config::kMostPeers, " peers");
    }
    peers_.push_back(std::move(peer));
    return {};
  }

  std::vector<config::Peer> peers_;
  std::map<std::string, size_t> places_;
  std::map<std::string, Column, std::less<>> columns_;
  std::vector<std::string> ignored_;
};

// The part of a CSV file that is still to be read.
struct CsvRest {
  std::string_view text;
  char separator;
  size_t line = 1;

  std::string_view TakeLine() {
    const auto end = std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; });
    const std::string_view taken(text.begin(), end);
    text.remove_prefix(taken.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    ++line;
    return taken;
  }

  // libcsv counts no lines, so it is given one at a time.
  Result<std::vector<std::string>> TakeRow() {
    struct Row {
      std::vector<std::string> cells;
      bool ended = false;
    } row;
    const auto add_cell = [](void* cell, size_t size, void* to) {
      auto& cells = static_cast<Row*>(to)->cells;
      if (cells.size() <= kMostColumns)
        cells.emplace_back(std::string_view(static_cast<char*>(cell), size));
    };
    const auto end_row = [](int, void* to) { static_cast<Row*>(to)->ended = true; };
    csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, size_t{64} << 10);
    while (!row.ended && !text.empty()) {
      for (const std::string_view part : {TakeLine(), std::string_view("\n")}) {
        csv_parse(&parser, part.data(), part.size(), add_cell, end_row, &row);
      }
    }
    csv_free(&parser);
    if (!row.ended)
      return ListFault("a quote is never closed; a cell that starts with one must end with one");
    if (row.cells.size() <= kMostColumns) return std::move(row.cells);
    return ListFault("it is past the limit of ", kMostColumns, " columns");
  }
};

// A row that holds a fingerprint may be a peer, and is never left out in silence.
bool HasFingerprint(std::string_view text) {
  size_t digits = 0;
  return std::ranges::any_of(text, [&](unsigned char letter) {
    if (letter != ':') digits = std::isxdigit(letter) != 0 ? digits + 1 : 0;
    return digits == 2 * sizeof(Fingerprint);
  });
}

struct CsvHeader {
  CsvRest rest;                            // From the header on.
  std::vector<size_t> fingerprints_above;  // Their lines.
};

// The header also shows which separator the file has. A title or `sep=;` may come before it.
std::optional<CsvHeader> FindHeader(std::string_view text) {
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvHeader header{{text, separator}};
    while (header.rest.line <= kMostLinesAboveHeader + 1) {
      // A title need not be valid CSV, so each line gets a fresh start.
      const auto titles = CsvRest{header.rest.text.substr(0, kLongestHeader), separator}.TakeRow();
      const auto has = [&](std::string_view wanted) {
        return std::ranges::any_of(
            *titles, [&](const auto& title) { return BareName(TidyCell(title)) == wanted; });
      };
      if (titles && has("name") && has("fingerprint")) return header;
      if (HasFingerprint(header.rest.TakeLine()))
        header.fingerprints_above.push_back(header.rest.line - 1);
    }
  }
  return std::nullopt;
}

Status ReadCsv(CsvHeader header, ListBuilder& builder) {
  const std::vector<std::string> titles = PQKX_TRY(header.rest.TakeRow());
  std::vector<Column> columns;
  for (const std::string& title : titles) {
    const auto column = builder.ColumnNamed(title);
    if (!column) return ListFault("has an ", column.error().message());
    columns.push_back(*column);
  }
  for (const size_t line : header.fingerprints_above) {
    Note(fmt::format("ignoring line {}, which is above the header", line));
  }
  const auto hides_a_row = [&](const std::string& cell) {
    return cell.find('\n') != std::string::npos && HasFingerprint(cell) &&
           std::ranges::count(cell, header.rest.separator) + 1 >= std::ssize(columns);
  };
  const auto read_row = [&](size_t line) -> Status {
    std::vector<std::string> cells = PQKX_TRY(header.rest.TakeRow());
    // The header comes again where two exports have been joined.
    if (std::ranges::equal(cells, titles, {}, TidyCell, TidyCell)) return {};
    while (!cells.empty() && TidyCell(cells.back()).empty()) cells.pop_back();
    if (cells.empty()) return {};
    if (std::ranges::any_of(cells, hides_a_row)) {
      return ListFault("a quote runs on over the next row; close it, or take it out");
    }
    if (TidyCell(cells.front()).starts_with("# ")) {
      if (std::ranges::none_of(cells, HasFingerprint)) return {};
      if (columns.front() == Column()) {
        return ListFault("it may be a peer or a comment; take out the # or the whole line");
      }
      Note(fmt::format("ignoring line {}, which is a comment", line));
      return {};
    }
    if (cells.size() > columns.size()) {
      return ListFault("it has more cells than the header; put a list of endpoints in quotes");
    }
    return builder.AddRow(columns, cells);
  };
  while (!header.rest.text.empty()) {
    const size_t line = header.rest.line;
    if (const Status read = read_row(line); !read) {
      return ListFault("line ", line, ": ", read.error().message());
    }
  }
  return {};
}

Result<std::string> CellOf(const output::ParsedJson& value, const Column& column) {
  if (value.is_null()) return "";
  if (auto text = value.text()) return *std::move(text);
  if (const auto flag = value.boolean()) return *flag ? "true" : "false";
  if (const auto digits = value.digits()) return *digits;
  if (const auto number = value.number()) {
    if (column.is_name) return ListFault("put it in quotes, since a number loses its spelling");
    return fmt::format("{}", *number);
  }
  const auto items = value.items();
  if (!items || !std::ranges::all_of(*items, [](const auto& item) { return !!item.text(); })) {
    return ListFault("expected text, or a list of texts");
  }
  std::string list;
  for (const output::ParsedJson& item : *items) list += (list.empty() ? "" : ",") + *item.text();
  return list;
}

Status ReadJsonPeer(const output::ParsedJson& object, ListBuilder& builder) {
  if (!object.is_object()) return ListFault("expected an object with a name and a fingerprint");
  std::vector<Column> columns;
  std::vector<std::string> cells;
  for (const std::string& field : object.names()) {
    const Column column = PQKX_TRY(builder.ColumnNamed(field));
    if (column == Column()) continue;
    auto cell = CellOf(object[field], column);
    if (!cell) return ListFault(Quoted(field), ": ", cell.error().message());
    columns.push_back(column);
    cells.push_back(*std::move(cell));
  }
  return builder.AddRow(columns, cells);
}

Status ReadJson(std::string_view text, ListBuilder& builder) {
  size_t count = 0;
  const auto take = [&](const output::ParsedJson& item) -> Status {
    ++count;
    const Status read = ReadJsonPeer(item, builder);
    return read ? read : ListFault("peer ", count, ": ", read.error().message());
  };
  const auto top = PQKX_TRY(output::ParsedJson::ParseList(text, "peers", take));
  if ((top.is_object() ? top["peers"] : top).items()) return {};
  return ListFault("should hold a list of peers, or an object with one under \"peers\"");
}

Status ReadList(std::string_view contents, ListBuilder& builder) {
  const auto text = config::FileText(contents);
  if (!text) return ListFault(text.error().message(), " or a workbook; save it as CSV UTF-8");
  if (text->starts_with("```")) return ListFault("starts with backticks; take out those lines");
  const bool starts_as_json = Trimmed(*text).find_first_of("[{/") == 0;
  // A title may start so too, but then the header is on a later line.
  auto header = FindHeader(*text);
  if (header && (!starts_as_json || header->rest.line > 1))
    return ReadCsv(*std::move(header), builder);
  if (starts_as_json) return ReadJson(*text, builder);
  return ListFault("has no header with the columns name and fingerprint; it should be CSV that ",
                   "starts with a line such as name,fingerprint,endpoint, or JSON");
}

}  // namespace

std::vector<config::Peer> ReadPeerList(const std::string& path) {
  const std::string file = path == "-" ? "/dev/stdin" : path;
  ListBuilder builder;
  const Status read = ReadList(AsText(config::ReadFile(file, kLargestPeerList)->Expose()), builder);
  if (!read) throw std::runtime_error(file + " " + read.error().message());
  return std::move(builder).Finish();
}

}  // namespace pqkx::cli
