#include "cli/peer_list_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include "cli/command.h"
#include "cli/csv_reader.h"
#include "common/config/typed_text.h"
#include "output/json.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using config::Trimmed;

struct PeerList {
  std::vector<config::Peer> peers;
  std::set<std::string> ignored_columns;
};

constexpr size_t kLargestPeerList = size_t{16} << 20;
constexpr size_t kMostRowsAboveHeader = 20;
constexpr size_t kMostIgnoredColumns = 1000;

Error ListFault(const auto&... parts) { return Error(Reason::kInvalidArgument, parts...); }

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
    const std::string bare = BareName(Trimmed(title));
    if (bare == "name") return Column{.is_name = true};
    if (bare == "invitation") return Column();  // `peer list` prints it, but it is no setting.
    std::vector<std::string_view> keys;
    for (const config::PeerSetting& setting : config::PeerSettings()) {
      const std::string key = BareName(setting.key);
      if (bare == key || bare == key + "seconds") return Column{false, &setting, bare != key};
      keys.push_back(setting.key);
    }
    if (list_.ignored_columns.emplace(Trimmed(title)).second) {
      if (const std::string hint = Suggestion(bare, keys); !hint.empty()) {
        return ListFault("unknown column ", Quoted(title), hint);
      }
    }
    if (list_.ignored_columns.size() > kMostIgnoredColumns) return ListFault("too many columns");
    return Column();
  }

  Status AddRow(const std::vector<Column>& columns, const std::vector<std::string>& cells) {
    config::Peer peer;
    std::set<std::string_view> given;
    for (size_t i = 0; i < std::min(columns.size(), cells.size()); ++i) {
      const auto& [is_name, setting, in_seconds] = columns[i];
      std::string cell(Trimmed(cells[i]));
      if (is_name && !peer.name.empty()) return ListFault("two columns give the name");
      if (is_name && !cell.empty()) peer.name = PQKX_TRY(config::ParsePeerName(cell));
      if (setting == nullptr || IsBlankCell(cell)) continue;
      if (in_seconds) cell = PQKX_TRY(TimeFromSeconds(cell, setting->key));
      if (!given.insert(setting->key).second) return ListFault("two columns give ", setting->key);
      if (const Status set = setting->set(peer, cell); !set) {
        return ListFault(setting->key, ": ", set.error().message());
      }
    }
    if (peer.name.empty()) return ListFault("the name is missing");
    if (!given.contains("fingerprint")) return ListFault("the fingerprint is missing");
    if (const auto need = config::FindUnmetNeed(peer)) {
      return ListFault(need->key, ": ", need->why, ", so give its ", need->needed, " too");
    }
    return Add(std::move(peer));
  }

  PeerList Finish() && {
    list_.ignored_columns.erase("");
    return std::move(list_);
  }

 private:
  Status Add(config::Peer peer) {
    const auto [place, is_new] = places_.emplace(peer.name, list_.peers.size());
    if (!is_new && list_.peers[place->second] == peer) return {};
    if (!is_new) return ListFault(Quoted(peer.name), " is listed twice, with different settings");
    if (list_.peers.size() == config::kMostPeers) {
      return ListFault("it is past the limit of ", config::kMostPeers, " peers");
    }
    list_.peers.push_back(std::move(peer));
    return {};
  }

  PeerList list_;
  std::map<std::string, size_t> places_;
};

struct CsvHeader {
  CsvReader reader;  // Just past the header.
  std::vector<std::string> titles;
};

// The header also shows which separator the file has. A title or `sep=;` may come before it.
Result<CsvHeader> FindHeader(std::string_view text) {
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvReader reader(text, separator);
    for (size_t row = 0; row <= kMostRowsAboveHeader && !reader.done(); ++row) {
      const auto titles = reader.ReadRow();
      if (!titles) break;
      const auto has = [&](std::string_view wanted) {
        return std::ranges::any_of(
            *titles, [&](const std::string& title) { return BareName(Trimmed(title)) == wanted; });
      };
      if (has("name") && has("fingerprint")) return CsvHeader{reader, *titles};
    }
  }
  return ListFault("has no header with the columns name and fingerprint; it should be CSV that ",
                   "starts with a line such as name,fingerprint,endpoint, or JSON");
}

Status ReadCsv(std::string_view text, ListBuilder& builder) {
  CsvHeader header = PQKX_TRY(FindHeader(text));
  std::vector<Column> columns;
  for (const std::string& title : header.titles) {
    const auto column = builder.ColumnNamed(title);
    if (!column) return ListFault("has an ", column.error().message());
    columns.push_back(*column);
  }
  const auto read_row = [&]() -> Status {
    std::vector<std::string> cells = PQKX_TRY(header.reader.ReadRow());
    if (cells == header.titles) return {};  // Two exports have been joined.
    while (!cells.empty() && Trimmed(cells.back()).empty()) cells.pop_back();
    if (cells.empty() || Trimmed(cells.front()).starts_with("# ")) return {};
    if (cells.size() > columns.size()) {
      return ListFault("it has more cells than the header; put a list of endpoints in quotes");
    }
    return builder.AddRow(columns, cells);
  };
  while (!header.reader.done()) {
    const size_t line = header.reader.line();
    if (const Status read = read_row(); !read) {
      return ListFault("line ", line, ": ", read.error().message());
    }
  }
  return {};
}

Result<std::string> CellOf(const output::ParsedJson& value) {
  if (value.is_null()) return "";
  if (const auto text = value.text()) return *text;
  if (const auto flag = value.boolean()) return *flag ? "true" : "false";
  if (const auto number = value.number()) return fmt::format("{}", *number);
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
    const auto cell = CellOf(object[field]);
    if (!cell) return ListFault(Quoted(field), ": ", cell.error().message());
    columns.push_back(column);
    cells.push_back(*cell);
  }
  return builder.AddRow(columns, cells);
}

Status ReadJson(std::string_view text, ListBuilder& builder) {
  const auto top = PQKX_TRY(output::ParsedJson::Parse(text));
  const auto items = (top.is_object() ? top["peers"] : top).items();
  if (!items)
    return ListFault("should hold a list of peers, or an object with one under \"peers\"");
  for (size_t i = 0; i < items->size(); ++i) {
    if (const Status read = ReadJsonPeer((*items)[i], builder); !read) {
      return ListFault("peer ", i + 1, ": ", read.error().message());
    }
  }
  return {};
}

Result<PeerList> ParsePeerList(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return ListFault("is not UTF-8 text, but perhaps UTF-16 or a workbook; save it as CSV UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  ListBuilder builder;
  const bool is_json = Trimmed(text).starts_with('[') || Trimmed(text).starts_with('{');
  PQKX_TRY(is_json ? ReadJson(text, builder) : ReadCsv(text, builder));
  return std::move(builder).Finish();
}

}  // namespace

std::vector<config::Peer> ReadPeerList(const std::string& path) {
  const std::string file = path == "-" ? "/dev/stdin" : path;
  auto list = ParsePeerList(AsText(config::ReadFile(file, kLargestPeerList)->Expose()));
  if (!list) throw std::runtime_error(file + " " + list.error().message());
  for (const std::string& title : list->ignored_columns) Note("ignoring column " + Quoted(title));
  return std::move(list->peers);
}

}  // namespace pqkx::cli
