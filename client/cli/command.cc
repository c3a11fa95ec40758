#include "cli/command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <sstream>
#include <system_error>

#include "output/table.h"
#include "pqkx/config/duration.h"
#include "pqkx/config/scheme_list.h"
#include "pqkx/text.h"

namespace pqkx::cli {

const std::vector<std::string>& Arguments::All(const std::string& name) const {
  return values_.at(name).given;
}

const std::string& Arguments::Text(const std::string& name) const {
  return Has(name) ? All(name).back() : values_.at(name).fallback;
}

std::vector<std::string> Arguments::List(const std::string& name) const {
  std::vector<std::string> items;
  for (const std::string& text : Has(name) ? All(name) : std::vector{Text(name)}) {
    std::istringstream stream(text);
    for (std::string item; std::getline(stream >> std::ws, item, ',');) {
      if (!item.empty()) items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
    }
  }
  return items;
}

std::vector<std::string> Arguments::Schemes(const std::string& name) const {
  std::string list;
  for (const std::string& item : List(name)) list += item + ",";
  return config::SchemeListWords(list);
}

int Arguments::Integer(const std::string& name, int least, int most) const {
  const std::string& text = Text(name);
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < least || number > most) {
    throw UsageError(fmt::format("{}: expected a whole number from {} to {}, not {}", name, least,
                                 most, Quoted(text)));
  }
  return number;
}

std::chrono::microseconds Arguments::Duration(const std::string& name) const {
  return Parsed(name, config::ParseDuration);
}

std::chrono::microseconds Arguments::PositiveDuration(const std::string& name) const {
  const auto duration = Duration(name);
  if (duration.count() == 0) throw UsageError(name + ": expected more than 0, such as 5s");
  return duration;
}

config::Paths Arguments::paths() const {
  // An unset variable in a script must not mean the system's own daemon.
  for (const std::string name : {"--dir", "--socket"}) {
    if (Has(name) && Text(name).empty()) throw UsageError(name + ": the path is empty");
  }
  return config::FindPaths(config::Role::kClient, Text("--dir"), Text("--socket")).value();
}

Command Program() {
  return {.name = "pqkx",
          .summary = "Post-quantum key exchange: the client of pqkxd",
          .examples = {"pqkx handshake pi.local --count 100",
                       "pqkx peer add pi --fingerprint HEX --endpoint pi.local",
                       "pqkx key new --peer pi --label backups", "pqkx peer add --help"}};
}

std::string GroupSummary(const std::string& group) {
  const std::map<std::string, std::string> summaries = {
      {"app", "Give applications sockets of their own"},
      {"bench", "Measure schemes on this device and this link"},
      {"invite", "Print a token with which new hosts can pair with this one"},
      {"kem", "Use a scheme by itself, on files"},
      {"key", "Get keys shared with a peer"},
      {"peer", "Add, change, list and remove peers"},
      {"replica", "Restore the registry of a host's replicas, or go back to one daemon"},
  };
  return summaries.at(group);
}

std::vector<Option> CommonOptions() {
  return {
      {"--json", "", "Print the result as JSON"},
      {"--dir", "DIR", "Folder of the identity and the peers (or PQKX_DIR)"},
      {"--socket", "PATH", "The local daemon's socket (or PQKX_SOCKET)"},
  };
}

int StartProgram(const std::string& name, const Arguments& arguments) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  execv(program.c_str(), arguments.argv());
  const int cause = errno;
  throw std::runtime_error("cannot start " + program.string() + ": " +
                           std::generic_category().message(cause) + "; install it beside pqkx");
}

void Note(std::string_view message) {
  fmt::print(stderr, "pqkx: {}\n", output::Printable(std::string(message)));
}

void FlushOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace pqkx::cli
