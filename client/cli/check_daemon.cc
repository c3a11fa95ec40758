#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <thread>

#include "cli/daemon_peers.h"
#include "cli/findings.h"
#include "pqkx/client/connection.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::cli {
namespace {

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

Finding CheckRunning(const client::DaemonStatus& status, const Result<Identity>& identity) {
  if (identity && status.fingerprint != identity->fingerprint().ToHex()) {
    return {Verdict::kFailed, "daemon",
            fmt::format("it runs with another identity, {}, from {}; restart it, or check --dir",
                        status.fingerprint, status.dir)};
  }
  if (!status.reload_error.empty()) {
    return {Verdict::kFailed, "daemon",
            "not all of its files are in effect: " + status.reload_error};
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

bool LacksKey(const client::PeerStatus& peer) {
  return !peer.key && (peer.role != client::Role::kNone || peer.rotate || peer.expect_rotation);
}

// A peer that was added a moment ago is given time for its first rotation.
Result<client::DaemonStatus> StatusOnceKeyed(const config::Paths& paths,
                                             const CheckOptions& options) {
  client::LocalClient daemon(paths.socket, options.local_timeout());
  const auto deadline = std::chrono::steady_clock::now() + options.local_timeout();
  auto status = daemon.GetStatus();
  while (options.strict && status && std::ranges::any_of(status->peers, LacksKey) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    status = daemon.GetStatus();
  }
  return status;
}

Findings CheckPeerStates(const client::DaemonStatus& status) {
  Findings findings;
  for (const client::PeerStatus& peer : status.peers) {
    const auto add = [&](Verdict verdict, std::string detail) {
      findings.push_back({verdict, "peer " + peer.name, std::move(detail)});
    };
    if (peer.endpoint.empty() && std::ranges::count(status.schemes, peer.scheme) == 0) {
      add(Verdict::kFailed, "its calls are refused until `allow` includes " + peer.scheme);
    }
    if (!peer.fault.empty()) add(Verdict::kFailed, peer.fault);
    if (!peer.last_error.empty()) {
      add(Verdict::kWarning, "the daemon's last handshake failed: " + peer.last_error);
    } else if (LacksKey(peer)) {
      add(Verdict::kWarning, "it has no rotating key in force");
    }
  }
  return findings;
}

}  // namespace

Findings CheckDaemon(const HostFiles& files, const CheckOptions& options) {
  const auto status = StatusOnceKeyed(files.paths, options);
  if (!status) {
    // Checking the files before the first start is a fair use.
    const bool absent = status.error().reason() == Reason::kUnavailable;
    Findings findings{
        {absent ? Verdict::kWarning : Verdict::kFailed, "daemon", status.error().message()}};
    if (!absent || !files.settings) return findings;
    if (const config::Listen& listen = files.settings->listen) {
      findings.push_back(Judged("port", CheckPortIsFree(*listen),
                                [&] { return listen->ToString() + " is free"; }));
    }
    return findings;
  }

  Findings findings{CheckRunning(*status, files.identity)};
  for (const std::string& problem : status->problems) {
    findings.push_back({Verdict::kFailed, "daemon", problem});
  }
  const bool must_call = std::ranges::any_of(
      status->peers, [](const client::PeerStatus& peer) { return peer.endpoint.empty(); });
  if (!status->listen.empty()) {
    findings.push_back(CheckOpenPort(client::Address::Parse(status->listen).value(), must_call,
                                     options.local_timeout()));
  } else if (must_call) {
    findings.push_back({Verdict::kFailed, "port",
                        "`listen` is off, yet a peer has no endpoint, so neither host can call"});
  } else {
    findings.push_back({Verdict::kOk, "port", "`listen` is off, so this host only calls"});
  }
  Append(findings, CheckPeerStates(*status));
  if (!files.peers) return findings;
  for (const auto& [name, difference] : CompareWithDaemon(files.peers->peers, *status)) {
    findings.push_back({Verdict::kFailed, "peer " + name, difference});
  }
  return findings;
}

}  // namespace pqkx::cli
