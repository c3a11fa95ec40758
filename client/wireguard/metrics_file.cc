#include "wireguard/metrics_file.h"

#include <fmt/core.h>

#include <fstream>

#include "follower/replaceable_file.h"
#include "pqkx/config/files.h"

namespace pqkx::wireguard {

Status WriteMetrics(const std::filesystem::path& file, const std::vector<TunnelReport>& reports) {
  std::string text =
      "# HELP pqkx_wireguard_key_in_place 1 if WireGuard has the peer's rotating key, else 0.\n"
      "# TYPE pqkx_wireguard_key_in_place gauge\n";
  // Neither kind of name can hold a character that a label would have to escape.
  for (const TunnelReport& report : reports) {
    text += fmt::format("pqkx_wireguard_key_in_place{{peer=\"{}\",interface=\"{}\"}} {:d}\n",
                        report.peer, report.wireguard.interface, report.problem.empty());
  }
  return config::WriteFile(file, AsBytes(text), {.mode = 0644, .replace = true});
}

Status CheckMetricsFile(const std::filesystem::path& file) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (!file.has_filename() || !fs::is_directory(fs::absolute(file).parent_path(), unknown)) {
    return Error(Reason::kInvalidArgument, "name a file in a folder that exists");
  }
  PQKX_TRY(follower::CheckReplaceable(file));
  if (!fs::exists(file, unknown)) return {};
  std::string line;
  std::getline(std::ifstream(file), line);
  if (line.starts_with("# HELP pqkx_wireguard_") || fs::is_empty(file, unknown)) return {};
  return Error(Reason::kInvalidArgument, file.string(),
               " exists and does not hold these metrics; remove it, or name another");
}

}  // namespace pqkx::wireguard
