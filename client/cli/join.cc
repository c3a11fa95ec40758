#include <fmt/core.h>
#include <poll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "cli/daemon_peers.h"
#include "cli/peer_handshake.h"
#include "output/json.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/token.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

constexpr size_t kLargestTokenFile = 65'536;  // Room for the mail that it came in.
constexpr int kTriesAfterALostDone = 4;
constexpr std::chrono::milliseconds kFirstPauseToJoin{1000};
constexpr std::chrono::milliseconds kLongestPauseForNetwork = std::chrono::seconds(30);
constexpr std::chrono::milliseconds kLongestPauseAfterRefusal = std::chrono::minutes(15);

// A person ends what they paste with Enter, not with the end of the file.
config::Token ReadPastedToken() {
  Note("paste the token, and press Enter");
  SecretBytes pasted(kLargestTokenFile);
  for (size_t size = 0;;) {
    const auto rest = pasted.Expose().subspan(size);
    const ssize_t count = read(STDIN_FILENO, rest.data(), rest.size());
    size += std::max<ssize_t>(count, 0);
    auto token = config::ParseToken(pasted.Expose().first(size));
    pollfd more{STDIN_FILENO, POLLIN};
    if (token || count <= 0 || poll(&more, 1, /*timeout=*/500) <= 0)
      return std::move(token).value();
  }
}

config::Token ReadToken(const Arguments& args) {
  const bool from_file = args.Has("--token-file") && args.Text("--token-file") != "-";
  if (!from_file && args.Has("--delete-token"))
    throw UsageError("--delete-token needs a --token-file");
  if (!from_file && isatty(STDIN_FILENO) != 0) return ReadPastedToken();
  const SecretBytes text =
      (from_file ? config::ReadFile(args.Text("--token-file"), kLargestTokenFile)
                 : config::ReadOpenFile(STDIN_FILENO, "standard input", kLargestTokenFile))
          .value();
  return config::ParseToken(text.Expose()).value();
}

std::string ChosenOwnName(const Arguments& args) {
  if (args.Has("--name")) return args.Parsed("--name", config::ParsePeerName);
  utsname system{};
  uname(&system);
  const std::string_view host = system.nodename;
  return ValueOfOption("the host's name stands in for --name",
                       config::ParsePeerName(host.substr(0, host.find('.'))));
}

// The token's settings, over any that this host has for the hub.
config::Peer HubToSave(const config::Peer& invited, const config::PeersByName& peers) {
  for (const auto& [name, peer] : peers) {
    const bool is_hub = invited.Continues(peer) || peer.Continues(invited);
    if (is_hub && name != invited.name) {
      throw std::runtime_error(fmt::format(
          "the inviting host is the peer {} already; remove that peer, or invite with --as {}",
          Quoted(name), name));
    }
    if (!is_hub && name == invited.name) {
      throw std::runtime_error(fmt::format(
          "the peer {} is another host; remove it, or invite with another --as", Quoted(name)));
    }
  }
  const auto known = peers.find(invited.name);
  if (known == peers.end()) return invited;
  // An old token must not bring back an identity that this host has dropped.
  config::Peer hub = invited;
  hub.fingerprint = known->second.fingerprint;
  hub.next_fingerprint = known->second.next_fingerprint;
  if (!hub.next_fingerprint && hub.fingerprint == invited.fingerprint)
    hub.next_fingerprint = invited.next_fingerprint;
  hub.expect_rotation = known->second.expect_rotation;
  hub.wireguard = known->second.wireguard;
  return hub;
}

struct Enrolled {
  std::string name;  // This host's.
  Fingerprint hub;   // The one that it proved.
};

// Asking again is always safe.
Enrolled Enrol(const Arguments& args, const config::Peer& hub, const SecretBytes& secret,
               const Identity& own) {
  client::Connection connection = client::Connection::ToAny(hub.endpoints);
  std::random_device jitter;
  std::chrono::milliseconds pause = kFirstPauseToJoin;
  std::string noted;
  for (int tries = 1;; ++tries) {
    std::string name = ChosenOwnName(args);  // At boot, it may be set late.
    client::HandshakeOptions options = OptionsForPeer(hub, own);
    options.timeout = client::kFollowLink;
    options.key_request = {.enrolment =
                               std::make_shared<Enrolment>(Enrolment{secret.Clone(), name})};
    Fingerprint proved;
    options.before_confirm = [&proved](const Fingerprint& bob, const Alice& /*alice*/) {
      proved = bob;
      return Status();
    };
    const client::HandshakeReport report = connection.Handshake(std::move(options));
    if (report.secret) return {std::move(name), proved};

    const Error& error = report.secret.error();
    const bool unreached =
        error.reason() == Reason::kUnavailable || error.reason() == Reason::kDeadlineExceeded;
    // Any refusal but that of the invitation itself can be mended on the hub.
    const bool again = args.Has("--retry")
                           ? error.reason() != Reason::kPermissionDenied
                           : unreached && report.confirm_sent && tries < kTriesAfterALostDone;
    if (!again) throw std::runtime_error("cannot join: " + error.message());
    if (std::exchange(noted, error.message()) != error.message())
      Note(error.message() + "; trying again");
    pause = std::min(pause, unreached ? kLongestPauseForNetwork : kLongestPauseAfterRefusal);
    std::this_thread::sleep_for(pause - pause * (jitter() % 256) / 512);
    pause *= 2;
  }
}

int RunJoin(const Arguments& args) {
  const config::Paths paths = args.paths();
  ChosenOwnName(args);
  const config::Token token = ReadToken(args);

  // Whatever can fail here does so before a use is spent.
  const config::Peer hub =
      HubToSave(token.hub, config::ListPeers(paths, std::nullopt).value().peers);
  const Identity own = config::LoadOrCreateIdentity(paths).value();
  if (hub.Accepts(own.fingerprint())) {
    throw std::runtime_error(
        "this host made the invitation; run `pqkx join` on the new one or, if that is a copy of "
        "this one, remove its identity.pem");
  }
  const auto daemon = client::LocalClient(paths.socket).GetStatus();
  if (daemon && daemon->fingerprint != own.fingerprint().ToHex()) {
    throw std::runtime_error("pqkxd runs with another identity than " + paths.identity().string() +
                             "; restart it, or check --dir");
  }
  RefuseWhatDaemonCannotRead(paths, {&hub, 1});

  const Enrolled enrolled = Enrol(args, hub, token.secret, own);
  const std::string& name = enrolled.name;
  const auto choose = [&](const config::PeersByName& peers) {
    config::Peer peer = HubToSave(token.hub, peers);
    // The hub has switched since it made the token, and nobody would come to drop the old identity.
    if (peer.next_fingerprint == enrolled.hub && !peers.contains(peer.name)) {
      peer.fingerprint = *std::exchange(peer.next_fingerprint, std::nullopt);
    }
    return std::vector{peer};
  };
  const config::SavedPeers saved =
      config::SavePeers(paths, own.fingerprint(), /*replace=*/true, choose).value();
  Note(fmt::format("joined {} as {}", Quoted(hub.name), Quoted(name)));
  if (args.Has("--delete-token")) config::RemoveFile(args.Text("--token-file")).value();
  TellDaemon(paths, {{hub.name, saved.edits.front().after}});
  if (args.json()) {
    PrintJson(output::Json::Object({{"name", name},
                                    {"fingerprint", own.fingerprint().ToHex()},
                                    {"peer", hub.name},
                                    {"changed", saved.edits.front().changed()}}));
  }
  return kSuccess;
}

}  // namespace

Command JoinCommand() {
  return {"join",
          "Pair with the host whose token is on standard input, and start rotating",
          {{"--name", "NAME", "What that host calls this one; otherwise this host's name"},
           {"--token-file", "FILE", "Read the token from this file"},
           {"--delete-token", "", "Delete that file once this host has joined"},
           {"--retry", "", "Keep trying until it works, or the invitation is refused"}},
          {"pqkx join --name sensor-7 < join.token",
           "pqkx join --token-file join.token --retry --delete-token"},
          RunJoin};
}

}  // namespace pqkx::cli
