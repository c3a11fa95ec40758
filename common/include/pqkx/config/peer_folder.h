// Follows DIR/peers as it is edited, and says which peers are in force.
//
// - A removal or a changed fingerprint takes effect whatever else is broken.
// - A broken file keeps its last good settings while it still states the same fingerprint.
// - A file that is missing, unreadable or without a fingerprint counts as gone after one second,
//   since editors remove or empty a file before they write it.
// - Where two peers clash, or there are too many, the one that came later is left out.
// - A peer that joined has its file in the state folder. The operator's file of that name hides it.
//
// Call ReadAll once, then Update whenever descriptor() is readable or NextUpdate() has come.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pqkx/config/peers.h"

namespace pqkx::config {

// Not thread-safe. It reads no clock, and waits for nothing but the disk.
class PeerFolder {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Apply the removals first. A name that now means another host is in both. Each is by name.
  struct Changes {
    std::vector<std::string> removed;
    std::vector<Peer> changed;
  };

  enum class Joined { kIgnored, kFollowed };

  PeerFolder(const Paths& paths, std::optional<Fingerprint> own, Joined joined = Joined::kIgnored);
  PeerFolder(PeerFolder&&) noexcept;
  PeerFolder& operator=(PeerFolder&&) noexcept;
  ~PeerFolder();

  // This host has a new identity.
  void SetOwn(const Fingerprint& own);

  // The whole folder at once.
  Changes ReadAll(Time now);

  // A millisecond or two of the outstanding work; one system call if there is none.
  Changes Update(Time now);

  // Catches up with one peer's file, for one system call if it is as it was. It sees what inotify
  // cannot, so call it before each use of a peer. The name may be unknown, or any text.
  Changes Recheck(std::string_view name, Time now);

  // The following Updates look at every file, and a missing one counts as gone at once.
  void StartRescan();
  bool rescanning() const;

  // When Update has work even without an event: in the past if it has more now, and Time::max()
  // if never. Any other call may change it.
  Time NextUpdate() const;

  // Readable when Update has work. -1 without inotify, and then NextUpdate() asks for polling.
  int descriptor() const;

  // One for each bad file or clash, and one if the folder cannot be listed.
  std::vector<Error> problems() const;

  // The number of peers in force.
  size_t size() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::config
