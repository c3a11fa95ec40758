// The WireGuard peers whose pre-shared keys follow rotating keys.
#pragma once

#include <map>

#include "follower/key_follower.h"
#include "pqkx/config/peer_folder.h"
#include "wireguard/wg.h"

namespace pqkx::wireguard {

struct Options {
  config::Paths paths;
  std::chrono::microseconds wg_timeout;
  async::Callback<const std::string&> log;
};

struct TunnelReport {
  std::string peer;
  config::WireGuardPeer wireguard;
  std::string key_id;   // Of the rotating key in force. Empty if there is none.
  bool mixed = false;   // With a static key.
  std::string problem;  // Empty if that key is in place.
};

Error NoTunnels(const config::Paths& paths);

class Tunnels {
 public:
  // `changed` runs when there is a reason to Apply.
  Tunnels(net::Reactor& reactor, Options options, async::Job changed);

  // Follows the peers that name a WireGuard peer. A tunnel that loses its peer is retired: Apply
  // gives it a random key, and then forgets it.
  void Configure(const config::PeerFolder::Changes& changes);

  // Puts each key in place, or a random one where none is in force, and logs what changes. Unless
  // `recheck`, it looks only at keys that are new or are not known to be in place. False if it
  // failed with any.
  bool Apply(bool recheck);

  // What the last Apply found.
  std::vector<TunnelReport> Applied() const;

  // What WireGuard has now. Changes nothing.
  std::vector<TunnelReport> Inspect();

  std::vector<std::string> peers() const;
  bool all_heard();

 private:
  struct Tunnel {
    TunnelReport report;  // Its problem says only why there is no key to put in place.
    bool retired = false;
    SecretBytes key;
    bool is_random = false;
    bool applied = false;
    std::string last_logged;
  };
  using Interface = std::map<std::string, Tunnel>;  // By public key.

  void Retire(const std::string& peer);
  void ChooseKey(Tunnel& tunnel, bool recheck);
  bool ApplyTo(const std::string& name, Interface& interface, bool recheck);
  void Log(Tunnel& tunnel, const Status& outcome) const;

  const Options options_;
  follower::KeyFollower follower_;
  std::map<std::string, Interface> interfaces_;
  std::map<std::string, Tunnel*> by_peer_;  // Those that are not retired.
};

}  // namespace pqkx::wireguard
