// Follows the rotating keys of any number of peers, through restarts of the daemon.
//
// It times each key's expiry itself, so a daemon that hangs cannot keep a key alive. While the
// daemon is away, it sleeps until the socket is made again.
#pragma once

#include <map>

#include "common/config/path_watcher.h"
#include "follower/key_streams.h"

namespace pqkx::follower {

// What is known of a rotating key at one moment.
struct FollowedKey {
  bool heard = false;  // The daemon has answered, or has been found missing.
  std::optional<RotatingKey> key;
  std::map<std::string, RotatingKey> keys;  // In its place for a pattern, by peer.
  std::optional<Error> error;  // Why the watch ended, until another one gets an answer.
};

// For the reactor's thread alone.
class KeyFollower {
 public:
  // `changed` runs soon after anything that Current says has changed, once for many changes.
  KeyFollower(net::Reactor& reactor, KeySource source, async::Job changed);

  // A name, or a pattern for names.
  void Follow(const std::string& peer);

  // Of a peer that is followed. Never gives a key that has expired.
  const FollowedKey& Current(const std::string& peer);

 private:
  struct Watch {
    Watch(async::Executor& executor, bool is_pattern) : is_pattern(is_pattern), expiry(executor) {}

    const bool is_pattern;
    FollowedKey state;
    async::Handle stream;  // Null while it waits for the next attempt.
    async::Timer expiry;
  };

  void Hear(Watch& watch, KeyStreams::News news);
  void TimeExpiry(Watch& watch);
  void Announce();

  void Attempt();
  void AttemptSoon();
  bool AwaitSocket();
  void OnSocketEvents();

  net::Reactor& reactor_;
  const std::filesystem::path socket_;
  const async::Job changed_;
  KeyStreams streams_;
  std::map<std::string, Watch> watches_;
  config::PathWatcher socket_watcher_;
  async::Handle socket_events_;
  uint64_t runs_ = 0;
  async::Duration pause_{};
  async::Timer next_attempt_{reactor_};
  async::Timer announcement_{reactor_};
};

}  // namespace pqkx::follower
