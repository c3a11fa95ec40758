#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "cli/daemon_peers.h"
#include "cli/findings.h"
#include "common/config/names.h"
#include "common/net/proxy_header.h"
#include "common/net/resolver.h"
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
  const Result<net::Addresses> found = net::LookUpNow(address.host);
  if (!found) return refusal(found.error().message());
  const net::SocketAddress first = net::SocketAddress::Of({found->front(), address.port}).value();

  const config::Descriptor probe(socket(first.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!probe || setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(probe.get(), first.data(), first.size) != 0) {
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

// Whether the daemon takes this host's own calls to `address` for a proxy's.
bool CallsAsAProxy(const client::Address& address, const client::DaemonStatus& status) {
  const std::string source = address.host.starts_with("127.")
                                 ? "127.0.0.1"
                                 : address.host.substr(0, address.host.find('%'));
  return std::ranges::any_of(status.trusted_proxies, [&](const std::string& text) {
    const auto range = config::AddressRange::Parse(text);
    return range && range->Contains(source);
  });
}

// As a proxy's health check does: sends the header, and awaits the daemon's HTTP/2 greeting.
Status CheckGreetsAProxy(const client::Address& address, std::chrono::microseconds timeout) {
  const net::SocketAddress port = net::SocketAddress::Of(address).value();
  const config::Descriptor probe(socket(port.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{static_cast<time_t>(timeout.count() / 1'000'000),
                      static_cast<suseconds_t>(timeout.count() % 1'000'000)};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(probe.get(), SOL_SOCKET, option, &limit, sizeof limit);
  }
  const std::string_view header = net::kLocalProxyHeader;
  char greeting = 0;
  if (connect(probe.get(), port.data(), port.size) == 0 &&
      send(probe.get(), header.data(), header.size(), MSG_NOSIGNAL) > 0 &&
      recv(probe.get(), &greeting, 1, 0) == 1) {
    return {};
  }
  return Error(Reason::kUnavailable, address.ToString(),
               " does not greet a proxy's health check; see pqkxd's log");
}

Finding CheckOpenPort(const client::DaemonStatus& status, bool peers_must_call,
                      std::chrono::microseconds timeout) {
  client::Address address = client::Address::Parse(status.listen).value();
  const std::string shown = address.ToString();
  const bool only_local = address.host.starts_with("127.") || address.host == "::1";
  // A daemon on [::] takes IPv4 too, and a host with IPv6 turned off has no ::1.
  if (address.host == "0.0.0.0" || address.host == "::") address.host = "127.0.0.1";
  const Status serving = CallsAsAProxy(address, status)
                             ? CheckGreetsAProxy(address, timeout)
                             : client::Connection(address).CheckHealth(timeout);
  if (serving && only_local && peers_must_call && status.trusted_proxies.empty()) {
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
    if (std::string trouble = PushTrouble(peer); !trouble.empty()) {
      add(Verdict::kWarning, std::move(trouble));
    }
    if (!peer.received.empty()) add(Verdict::kOk, "it has pushed " + peer.received);
  }
  return findings;
}

}  // namespace

Result<client::DaemonStatus> StatusOnceKeyed(const config::Paths& paths,
                                             const CheckOptions& options) {
  client::LocalClient daemon(paths.socket, options.local_timeout());
  const auto deadline = std::chrono::steady_clock::now() + options.local_timeout();
  const auto is_awaited = [&](const client::PeerStatus& peer) {
    return LacksKey(peer) && config::MatchesAny(options.patterns, peer.name);
  };
  auto status = daemon.GetStatus();
  while (options.strict && status && std::ranges::any_of(status->peers, is_awaited) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    status = daemon.GetStatus();
  }
  return status;
}

Findings CheckDaemon(const HostFiles& files, const Result<client::DaemonStatus>& status,
                     const CheckOptions& options) {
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
  if (status->keys.starts_with("in memory")) {
    const bool chosen = files.settings && !files.settings->keys_on_disk;
    findings.push_back(
        {chosen ? Verdict::kOk : Verdict::kWarning, "keys", "they wait " + status->keys});
  }
  for (const std::string& problem : status->problems) {
    findings.push_back({Verdict::kFailed, "daemon", problem});
  }
  const bool must_call = std::ranges::any_of(
      status->peers, [](const client::PeerStatus& peer) { return peer.endpoint.empty(); });
  if (!status->listen.empty()) {
    findings.push_back(CheckOpenPort(*status, must_call, options.local_timeout()));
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
