// Follows DIR/peers for a program beside the daemon, and says which peers are in force, by the same
// rules. Call ReadAll once, then Update whenever descriptor() is readable or NextUpdate() has come.
#pragma once

#include <memory>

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

  PeerFolder(const Paths& paths, std::optional<Fingerprint> own);
  ~PeerFolder();

  Changes ReadAll(Time now);
  Changes Update(Time now);  // A millisecond or two of the outstanding work.

  // Catches up with one peer's file, without waiting for an event.
  Changes Recheck(std::string_view name, Time now);

  Time NextUpdate() const;
  int descriptor() const;  // -1 without inotify, and then NextUpdate() asks for polling.

  // One for each bad file or clash, and one if the folder is missing or cannot be listed.
  std::vector<Error> problems() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pqkx::config
