#include <fmt/core.h>

#include "cli/command.h"
#include "output/json.h"
#include "output/table.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/duration.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/peers.h"
#include "pqkx/config/settings.h"
#include "pqkx/rotation.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using output::Json;

const Option kPeerNameOption{
    .name = "NAME", .help = "What this host calls the peer", .required = true};

Json PeerJson(const config::Peer& peer) {
  return Json::Object({{"name", peer.name},
                       {"fingerprint", peer.fingerprint.ToHex()},
                       {"endpoint", peer.endpoints.empty() ? Json() : Json(peer.EndpointText())},
                       {"scheme", peer.scheme},
                       {"rotate_seconds", peer.rotate ? Json(peer.rotate->count()) : Json()},
                       {"wireguard", peer.wireguard ? Json(peer.wireguard->ToString()) : Json()}});
}

// The daemon would notice by itself. Asking means that the change holds when the command returns.
void TellDaemon(const config::Paths& paths) {
  const Status reloaded = client::LocalClient(paths.socket, std::chrono::seconds(10)).Reload();
  if (reloaded) return;
  if (reloaded.error().reason() == Reason::kUnavailable) {
    Note("no daemon answers at " + paths.socket.string() +
         "; pqkxd reads the peers when it starts");
    return;
  }
  throw std::runtime_error("the change is saved, but the daemon has not taken it up: " +
                           reloaded.error().message());
}

config::Peer PeerFromArguments(const Arguments& args) {
  config::Peer peer{.name = args.Parsed("NAME", config::ParsePeerName),
                    .fingerprint = args.Parsed("--fingerprint", Fingerprint::Parse),
                    .scheme = args.Parsed("--scheme", config::ParsePeerScheme)};
  if (args.Has("--endpoint")) peer.endpoints = args.Parsed("--endpoint", config::ParseEndpoints);
  if (args.Has("--rotate")) peer.rotate = args.Parsed("--rotate", config::ParseRotation);
  if (args.Has("--wireguard")) {
    peer.wireguard = args.Parsed("--wireguard", config::ParseWireGuardPeer);
  }
  if (peer.rotate && peer.endpoints.empty()) {
    throw UsageError("--rotate: the host that rotates calls the other, so add --endpoint");
  }
  return peer;
}

int RunPeerAdd(const Arguments& args) {
  const config::Peer peer = PeerFromArguments(args);
  const config::Paths paths = args.paths();
  std::optional<Fingerprint> own;
  const auto identity = config::LoadIdentity(paths);
  if (identity || identity.error().reason() != Reason::kNotFound) own = identity->fingerprint();

  config::SavePeer(paths, peer, own, args.Has("--replace")).value();
  Note(fmt::format("saved peer {} in {}", Quoted(peer.name), paths.peers().string()));
  if (FindKem(peer.scheme).value()->info().tier == Tier::kResearch) {
    Note(peer.scheme + " is a research scheme, not a standard; the other host must name it too");
  }
  const auto lifetime = peer.rotate.value_or(std::chrono::seconds(0)) + Rotation::kGrace;
  if (lifetime.count() > config::Limits().key_lifetime_seconds) {
    Note(
        fmt::format("the other host needs limits.key_lifetime_seconds of at least {} for this "
                    "interval, which is above its default",
                    lifetime.count()));
  }
  TellDaemon(paths);
  if (args.json()) PrintJson(PeerJson(peer));
  return kSuccess;
}

int RunPeerList(const Arguments& args) {
  const config::Paths paths = args.paths();
  const auto peers = config::LoadPeers(paths, std::nullopt).value();
  Json list = Json::Array();
  output::Table table(
      {{"PEER"}, {"ENDPOINT"}, {"SCHEME"}, {"ROTATE"}, {"WIREGUARD"}, {"FINGERPRINT"}});
  for (const config::Peer& peer : peers) {
    list.Push(PeerJson(peer));
    table.AddRow({peer.name, peer.endpoints.empty() ? "-" : peer.EndpointText(), peer.scheme,
                  peer.rotate ? config::DurationText(*peer.rotate) : "-",
                  peer.wireguard ? peer.wireguard->interface : "-", peer.fingerprint.ToHex()});
  }
  if (args.json()) {
    PrintJson(Json::Object({{"peers", list}}));
  } else if (peers.empty()) {
    Note("there are no peers in " + paths.peers().string() + "; add one with `pqkx peer add`");
  } else {
    fmt::print("{}", table.Text());
  }
  return kSuccess;
}

int RunPeerRemove(const Arguments& args) {
  const std::string name = args.Parsed("NAME", config::ParsePeerName);
  const config::Paths paths = args.paths();
  config::RemovePeer(paths, name).value();
  Note("removed peer " + Quoted(name));
  TellDaemon(paths);
  if (args.json()) PrintJson(Json::Object({{"name", name}}));
  return kSuccess;
}

}  // namespace

Command PeerAddCommand() {
  return {"peer add",
          "Agree to share keys with a host; it must add this one too",
          {kPeerNameOption,
           {"--fingerprint", "HEX", "What `pqkx id` prints on that host", "", true},
           {"--endpoint", "HOST:PORT", "Its daemon; leave this out if only that host calls"},
           {"--scheme", "S", "The same on both hosts", std::string(kDefaultScheme)},
           {"--rotate", "TIME", "Renew the pair's rotating key this often, such as 120s"},
           {"--wireguard", "IFACE:PUBLIC_KEY", "The WireGuard peer that `pqkx wireguard` keys"},
           {"--replace", "", "Replace all the settings of a peer that exists"}},
          {"pqkx peer add pi --fingerprint HEX --endpoint pi.local",
           "pqkx peer add hub --fingerprint HEX --endpoint hub.example --rotate 120s"},
          RunPeerAdd};
}

Command PeerListCommand() {
  return {"peer list", "List the peers", {}, {"pqkx peer list"}, RunPeerList};
}

Command PeerRemoveCommand() {
  return {"peer remove",
          "Remove a peer, and drop its keys",
          {kPeerNameOption},
          {"pqkx peer remove pi"},
          RunPeerRemove};
}

}  // namespace pqkx::cli
