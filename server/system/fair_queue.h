#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "server/node/source.h"

namespace pqkx::server {

// Runs at most `slots` jobs at once. The rest wait, and their sources take turns, so a job waits
// for one job of each other source however many those have queued. Nothing is refused: the limit
// on calls bounds the queue. Thread-safe.
class FairQueue {
 public:
  using Job = std::function<void()>;

  // `launch` runs a job, on the calling thread or on another.
  FairQueue(size_t slots, std::function<void(Job)> launch)
      : free_slots_(slots), launch_(std::move(launch)) {}

  void Submit(const Source& source, Job job);

 private:
  // Empty if nothing waits, and then the caller has given up its slot.
  Job Next();

  std::mutex mutex_;
  size_t free_slots_;
  std::function<void(Job)> launch_;
  std::map<Source, std::list<Job>> waiting_;
  std::deque<Source> turns_;  // Each key of `waiting_`, once.
};

}  // namespace pqkx::server
