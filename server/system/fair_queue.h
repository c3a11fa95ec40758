#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "server/node/source.h"

namespace pqkx::server {

// Lets at most `slots` jobs be under way. The rest wait, and their sources take turns, so a job
// waits for one job of each other source however many those have queued. Nothing is refused: the
// limit on calls bounds the queue. Thread-safe.
class FairQueue {
 public:
  using Job = std::function<void()>;

  // `launch` hands a job to another thread.
  FairQueue(size_t slots, std::function<void(Job)> launch)
      : free_slots_(slots), launch_(std::move(launch)) {}

  void Submit(const Source& source, Job job);

  // A job is over, and its slot is free.
  void Release();

  // Whatever the number of slots.
  void LaunchAll();

 private:
  void LaunchNext();

  std::mutex mutex_;
  size_t free_slots_;
  std::function<void(Job)> launch_;
  std::map<Source, std::list<Job>> waiting_;
  std::deque<Source> turns_;  // Each key of `waiting_`, once.
};

}  // namespace pqkx::server
