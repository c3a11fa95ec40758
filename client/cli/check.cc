#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/check_exposure.h"
#include "cli/command.h"
#include "cli/findings.h"
#include "common/config/app_folder.h"
#include "output/json.h"
#include "output/table.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/invitations.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using output::Json;

// Whoever can write these files can name the peers, and whoever can open the socket gets the keys.
Findings CheckModes(const config::Paths& paths) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  std::vector<fs::path> files{paths.dir, paths.settings(), paths.state(), paths.socket};
  for (const fs::path& folder :
       {paths.peers(), paths.invitations(), paths.joined_peers(), config::AppsFolder(paths)}) {
    files.push_back(folder);
    for (const auto& file : fs::directory_iterator(folder, unknown)) files.push_back(file);
  }

  Findings findings;
  for (const fs::path& file : files) {
    const fs::file_status status = fs::status(file, unknown);
    const bool open = (status.permissions() & fs::perms::others_write) != fs::perms::none;
    // Kubernetes mounts a secret's folder read-only, with mode 1777. A socket works even there.
    if (fs::exists(status) && open && (fs::is_socket(status) || !config::IsOnReadOnlyMount(file))) {
      findings.push_back({Verdict::kFailed, "modes",
                          "open to every user; run: chmod o-w " + config::ShellWord(file)});
    }
  }
  if (findings.empty()) return {{Verdict::kOk, "modes", "other users can write to nothing"}};
  return findings;
}

// Some editors add an ending of their own, as in pi.toml.txt.
Findings CheckIgnoredFiles(const config::Paths& paths) {
  Findings findings;
  std::error_code unknown;
  for (const auto& file : std::filesystem::directory_iterator(paths.peers(), unknown)) {
    const std::filesystem::path name = file.path().filename();
    if (name.extension() == ".toml" || name.string().starts_with('.')) continue;
    findings.push_back({Verdict::kWarning, "peers",
                        Quoted(name.string()) + " is ignored, since it does not end in .toml"});
  }
  return findings;
}

Findings CheckInvitations(const config::Paths& paths) {
  const auto listing = config::ListInvitations(paths);
  Findings findings;
  for (const Error& problem : listing ? listing->problems : std::vector{listing.error()}) {
    findings.push_back({Verdict::kFailed, "invitations", problem.message()});
  }
  return findings;
}

Findings CheckFiles(const HostFiles& files) {
  Findings findings{
      Judged("identity", files.identity, [&] { return files.identity->fingerprint().ToHex(); }),
      Judged("settings", files.settings, [] { return "valid"; })};
  if (!files.peers || files.peers->problems.empty()) {
    findings.push_back(Judged("peers", files.peers, [&] {
      return fmt::format("{} configured", files.peers->peers.size());
    }));
  } else {
    for (const Error& problem : files.peers->problems) {
      findings.push_back({Verdict::kFailed, "peers", problem.message()});
    }
  }
  config::AppFolder apps(files.paths);
  apps.Scan();
  for (const Error& problem : apps.problems()) {
    findings.push_back({Verdict::kFailed, "apps", problem.message()});
  }
  Append(findings, CheckIgnoredFiles(files.paths));
  Append(findings, CheckInvitations(files.paths));
  Append(findings, CheckModes(files.paths));
  return findings;
}

Findings CheckEverything(const config::Paths& paths, const CheckOptions& options) {
  const auto identity = config::LoadIdentity(paths);
  const auto own = identity ? std::optional(identity->fingerprint()) : std::nullopt;
  const HostFiles files{paths, identity, config::LoadSettings(paths),
                        config::ListPeers(paths, own)};
  Findings findings = CheckFiles(files);

  std::vector<config::Peer> peers;
  if (files.peers) {
    for (const auto& [name, peer] : files.peers->peers) peers.push_back(peer);
  }
  // These come first so that, however slow the link, the daemon has had as long for its own.
  const Findings handshakes = identity ? CheckPeers(paths, peers, *identity, options) : Findings();
  Append(findings, CheckDaemon(files, options));
  Append(findings, CheckExposure(paths, peers));
  Append(findings, handshakes);
  return findings;
}

int RunCheck(const Arguments& args) {
  constexpr std::array kVerdictNames{"ok", "warning", "failed"};
  bool passed = true;
  Json list = Json::Array();
  output::Table table({{}, {}, {}});
  CheckOptions options{.strict = args.Has("--strict")};
  if (args.Has("--timeout")) options.timeout = args.PositiveDuration("--timeout");
  for (Finding& finding : CheckEverything(args.paths(), options)) {
    if (options.strict && finding.verdict == Verdict::kWarning) finding.verdict = Verdict::kFailed;
    const char* verdict = kVerdictNames.at(static_cast<size_t>(finding.verdict));
    passed &= finding.verdict != Verdict::kFailed;
    list.Push(Json::Object(
        {{"subject", finding.subject}, {"result", verdict}, {"detail", finding.detail}}));
    table.AddRow({verdict, finding.subject, finding.detail});
  }
  if (args.json()) {
    PrintJson(Json::Object({{"passed", passed}, {"checks", list}}));
  } else {
    fmt::print("{}", table.Text());
  }
  return passed ? kSuccess : kFailure;
}

}  // namespace

Command CheckCommand() {
  return {"check",
          "Check the files, that the daemon agrees with them, the port, and each peer",
          {{"--strict", "", "Fail on warnings too, and unless each peer called accepts this host"},
           {"--timeout", "TIME", "Longest wait for each daemon; otherwise it follows the link"}},
          {"pqkx check", "pqkx check --strict --json"},
          RunCheck};
}

}  // namespace pqkx::cli
