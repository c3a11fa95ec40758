#pragma once

#include <deque>
#include <vector>

#include "follower/key_streams.h"

namespace pqkx::cli {

// Which of a peer's rotating keys to show. The two hosts hear of a key a moment apart, so the one
// that connects takes it late, and the one that listens keeps the key before it for a while.
class KeyHistory {
 public:
  struct Timing {
    async::Duration delay;    // Before a key replaces another.
    async::Duration overlap;  // For which the other stays after that.
  };

  explicit KeyHistory(Timing timing) : timing_(timing) {}

  // False if a withdrawal came between its keys and this one, however briefly.
  bool Continues(const follower::RotatingKey& key) const {
    return entries_.empty() || entries_.front().key.run == key.run;
  }

  // Takes the key in force, as often as it is told.
  void Follow(const follower::RotatingKey& key, async::Time now);

  // After Follow with the same `now`. The newest is first, and none has expired.
  std::vector<const follower::RotatingKey*> Shown(async::Time now) const;
  async::Time NextChange(async::Time now) const;

 private:
  struct Entry {
    follower::RotatingKey key;
    async::Time from;
    async::Time until;
  };

  Timing timing_;
  std::deque<Entry> entries_;  // The newest is first.
};

}  // namespace pqkx::cli
