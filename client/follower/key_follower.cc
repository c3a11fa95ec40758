#include "follower/key_follower.h"

#include <algorithm>

namespace pqkx::follower {
namespace {

using namespace std::chrono_literals;

// The pause between attempts doubles. Some must follow each event, since a socket's file is made
// before anybody listens on it. They go on being frequent only where no event would tell of a cure.
constexpr async::Duration kFirstPause = 100ms;
constexpr async::Duration kLongestPauseWithoutEvents = 2s;
constexpr async::Duration kLongestPause = 24h;

constexpr const char* kSocketFolder = "folder";
constexpr const char* kSocketFile = "file";

}  // namespace

KeyFollower::KeyFollower(net::Reactor& reactor, KeySource source, async::Job changed)
    : reactor_(reactor),
      socket_(std::filesystem::absolute(source.socket)),
      changed_(std::move(changed)),
      streams_(reactor, std::move(source)) {
  if (socket_watcher_.descriptor() < 0) return;
  socket_events_ = reactor.OnReadable(socket_watcher_.descriptor(), [this] { OnSocketEvents(); });
}

void KeyFollower::Follow(const std::string& peer) {
  if (!watches_.try_emplace(peer, reactor_, IsPattern(peer)).second) return;
  pause_ = {};
  AttemptSoon();
}

const FollowedKey& KeyFollower::Current(const std::string& peer) {
  Watch& watch = watches_.at(peer);
  TimeExpiry(watch);
  return watch.state;
}

// Drops the keys that have expired, and waits for the next.
void KeyFollower::TimeExpiry(Watch& watch) {
  const async::Time now = reactor_.Now();
  FollowedKey& state = watch.state;
  const bool key_expired = state.key && state.key->expires <= now;
  if (key_expired) state.key.reset();
  const size_t others_expired =
      std::erase_if(state.keys, [now](const auto& entry) { return entry.second.expires <= now; });
  if (key_expired || others_expired > 0) Announce();
  async::Time next = state.key ? state.key->expires : async::kNever;
  for (const auto& [peer, key] : state.keys) next = std::min(next, key.expires);
  if (next == async::kNever) return watch.expiry.Cancel();
  watch.expiry.Set(next, [this, &watch] { TimeExpiry(watch); });
}

void KeyFollower::Hear(Watch& watch, KeyStreams::News news) {
  if (news) {
    for (auto& [peer, key] : news->keys) {
      const auto known = watch.state.keys.find(peer);
      const RotatingKey* last = known != watch.state.keys.end() ? &known->second : nullptr;
      if (watch.state.key) last = &*watch.state.key;
      if (key) key->run = last ? last->run : ++runs_;
      if (!watch.is_pattern) {
        watch.state.key = std::move(key);
      } else if (key) {
        watch.state.keys[peer] = *std::move(key);
      } else {
        watch.state.keys.erase(peer);
      }
    }
    watch.state.error.reset();
    watch.state.heard |= !news->more;
    if (!watch.state.heard) return;
    TimeExpiry(watch);
    return Announce();
  }
  watch.expiry.Cancel();
  const bool was_working = watch.state.heard && !watch.state.error;
  if (!watch.state.error || watch.state.error->reason() != news.error().reason()) {
    watch.state = {.heard = true, .error = news.error()};
    Announce();
  }
  watch.stream.reset();
  if (was_working) pause_ = kFirstPause;
  if (was_working || !next_attempt_.is_set()) AttemptSoon();
}

void KeyFollower::Announce() {
  if (!announcement_.is_set()) announcement_.Set(reactor_.Now(), changed_);
}

// Starts every watch that is not running.
void KeyFollower::Attempt() {
  // Watched first, or a socket that is made just after the failure would go unnoticed.
  const bool events_will_tell = AwaitSocket();
  const Status connected = streams_.Connect();
  if (connected) {
    for (const char* owner : {kSocketFolder, kSocketFile}) socket_watcher_.Forget(owner);
  }
  pause_ = std::clamp(2 * pause_, kFirstPause,
                      !connected && events_will_tell ? kLongestPause : kLongestPauseWithoutEvents);
  for (auto& entry : watches_) {
    Watch& watch = entry.second;
    if (watch.stream) continue;
    const auto hear = [this, &watch](KeyStreams::News news) { Hear(watch, std::move(news)); };
    if (connected) {
      watch.stream = streams_.Watch(entry.first, hear);
    } else {
      hear(connected.error());
    }
  }
}

void KeyFollower::AttemptSoon() {
  next_attempt_.Set(reactor_.Now() + pause_, [this] { Attempt(); });
}

// False if the socket could appear unseen.
bool KeyFollower::AwaitSocket() {
  const std::filesystem::path folder = socket_.parent_path();
  const bool sees_folder = socket_watcher_.WatchFolder(kSocketFolder, folder);
  const bool sees_file =
      socket_watcher_.WatchFileInFolder(kSocketFile, kSocketFolder, socket_.filename());
  std::error_code absent;
  return sees_folder && (sees_file || !std::filesystem::exists(folder, absent));
}

void KeyFollower::OnSocketEvents() {
  bool relevant = false;
  for (bool more = true; more;) {
    const config::PathWatcher::Events events = socket_watcher_.Read();
    relevant |= events.lost || !events.owners.empty() ||
                std::ranges::count(events.entries, socket_.filename().string()) > 0;
    more = events.more;
  }
  if (!relevant) return;
  pause_ = {};
  AttemptSoon();
}

}  // namespace pqkx::follower
