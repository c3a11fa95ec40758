#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include "cli/check_exposure.h"
#include "cli/command.h"
#include "cli/findings.h"
#include "output/json.h"
#include "output/table.h"
#include "pqkx/client/connection.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/settings.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using output::Json;

template <typename T>
Finding Judged(std::string subject, const Result<T>& result, auto describe) {
  if (!result) return {Verdict::kFailed, std::move(subject), result.error().message()};
  return {Verdict::kOk, std::move(subject), describe()};
}

// Whoever can write these files can name the peers, and whoever can open the socket gets the keys.
Findings CheckModes(const config::Paths& paths) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  std::vector<fs::path> files{paths.dir, paths.settings(), paths.peers(), paths.socket};
  for (const auto& file : fs::directory_iterator(paths.peers(), unknown)) files.push_back(file);

  Findings findings;
  for (const fs::path& file : files) {
    const fs::file_status status = fs::status(file, unknown);
    if (fs::exists(status) && (status.permissions() & fs::perms::others_write) != fs::perms::none) {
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

Status CheckPortIsFree(const client::Address& address) {
  const auto refusal = [&](std::string_view why) {
    return Error(Reason::kFailedPrecondition, "pqkxd could not listen on ", address.ToString(),
                 ": ", why, "; choose another address with `listen` or --listen");
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (code != 0) return refusal(gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> first(found, freeaddrinfo);

  const config::Descriptor probe(socket(first->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!probe || setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(probe.get(), first->ai_addr, first->ai_addrlen) != 0) {
    return refusal(std::generic_category().message(errno));
  }
  return {};
}

Finding CheckDaemon(const client::DaemonStatus& status, const Result<Identity>& identity) {
  if (identity && status.fingerprint != identity->fingerprint().ToHex()) {
    return {Verdict::kFailed, "daemon",
            fmt::format("it runs with another identity, {}, from {}; restart it, or check --dir",
                        status.fingerprint, status.dir)};
  }
  if (!status.reload_error.empty()) {
    return {Verdict::kFailed, "daemon", "it keeps its old settings: " + status.reload_error};
  }
  return {Verdict::kOk, "daemon", "pqkxd " + status.version + " is running"};
}

Finding CheckOpenPort(client::Address address, bool peers_must_call,
                      std::chrono::microseconds timeout) {
  const std::string shown = address.ToString();
  const bool only_local = address.host.starts_with("127.") || address.host == "::1";
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  const Status serving = client::Connection(address).CheckHealth(timeout);
  if (serving && only_local && peers_must_call) {
    return {Verdict::kWarning, "port",
            fmt::format("other hosts cannot reach {}, yet a peer has no endpoint; set listen = "
                        "\"0.0.0.0:{}\" in pqkxd.toml, and restart pqkxd",
                        shown, address.port)};
  }
  return Judged("port", serving, [&] { return shown + " answers"; });
}

Findings CheckEverything(const config::Paths& paths, std::chrono::microseconds timeout) {
  const auto identity = config::LoadIdentity(paths);
  const auto settings = config::LoadSettings(paths);
  const auto peers =
      config::LoadPeers(paths, identity ? std::optional(identity->fingerprint()) : std::nullopt);
  Findings findings{
      Judged("identity", identity, [&] { return identity->fingerprint().ToHex(); }),
      Judged("settings", settings, [] { return "valid"; }),
      Judged("peers", peers, [&] { return fmt::format("{} configured", peers->size()); })};
  std::ranges::move(CheckIgnoredFiles(paths), std::back_inserter(findings));
  std::ranges::move(CheckModes(paths), std::back_inserter(findings));

  if (const auto status = client::LocalClient(paths.socket, timeout).GetStatus()) {
    const auto must_call = [](const client::PeerStatus& peer) { return peer.endpoint.empty(); };
    findings.push_back(CheckDaemon(*status, identity));
    findings.push_back(CheckOpenPort(client::Address::Parse(status->listen).value(),
                                     std::ranges::any_of(status->peers, must_call), timeout));
    // The handshakes below ask for no key, so they cannot learn that a peer has not added us.
    for (const client::PeerStatus& peer : status->peers) {
      if (must_call(peer) && std::ranges::count(status->schemes, peer.scheme) == 0) {
        findings.push_back({Verdict::kFailed, "peer " + peer.name,
                            "its calls are refused until `allow` includes " + peer.scheme});
      }
      if (peer.last_error.empty()) continue;
      findings.push_back({Verdict::kWarning, "peer " + peer.name,
                          "the daemon's last handshake failed: " + peer.last_error});
    }
  } else {
    // Checking the files before the first start is a fair use.
    const bool absent = status.error().reason() == Reason::kUnavailable;
    findings.push_back(
        {absent ? Verdict::kWarning : Verdict::kFailed, "daemon", status.error().message()});
    if (absent && settings) {
      findings.push_back(Judged("port", CheckPortIsFree(settings->listen),
                                [&] { return settings->listen.ToString() + " is free"; }));
    }
  }
  if (identity && peers) {
    std::ranges::move(CheckExposure(paths, *peers), std::back_inserter(findings));
    std::ranges::move(CheckPeers(paths, *peers, *identity, timeout), std::back_inserter(findings));
  }
  return findings;
}

int RunCheck(const Arguments& args) {
  constexpr std::array kVerdictNames{"ok", "warning", "failed"};
  bool passed = true;
  Json list = Json::Array();
  output::Table table({{}, {}, {}});
  for (const Finding& finding : CheckEverything(args.paths(), args.PositiveDuration("--timeout"))) {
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
          "Check the files, their modes, the port, and each peer's address and fingerprint",
          {{"--timeout", "TIME", "Longest wait for each daemon", "5s"}},
          {"pqkx check"},
          RunCheck};
}

}  // namespace pqkx::cli
