// Notices two hosts that share one identity, such as copies of an SD card. Each one's rotation
// displaces the other's key, and nothing else would show it.
//
// When a rotation arrives while the stream of the last is still open, Bob ends that stream with
// kAborted. A host that has merely moved has let go of the old stream, and never hears this. One
// that hears it knows that it has a twin, and rotates again on the same connection. One host never
// returns to a connection that it has left, so then Bob knows too.
#pragma once

#include <cstdint>
#include <vector>

#include "common/async/clock.h"

namespace pqkx::server {

class CloneWatch {
 public:
  // Bob has accepted a rotation, whose key lasts for `lifetime`. Stream ids are never used again.
  void Accepted(uint64_t connection, uint64_t stream, async::Duration lifetime, async::Time now);

  // Whether Bob should tell the stream of the rotation before. Hosts of version 0.1 rotate again
  // each time that they are told, so this runs out before they have spent much.
  bool MayTellDisplaced(async::Duration lifetime, async::Time now);

  // Alice has been told. True if she should rotate again at once, as Bob's evidence.
  bool Displaced();

  // Alice has rotated.
  void Rotated();

  // Each clears once one host has kept the key for a whole interval.
  bool peer_is_cloned(async::Time now) const { return now < peer_cloned_until_; }
  bool this_host_is_cloned() const { return this_host_cloned_; }

 private:
  uint64_t connection_ = 0;
  uint64_t stream_ = 0;
  std::vector<uint64_t> left_connections_;
  async::Time peer_cloned_until_ = async::Time::min();
  int notices_left_ = 0;
  async::Time notices_renewed_ = async::Time::min();

  bool displaced_ = false;  // Since the last rotation.
  bool this_host_cloned_ = false;
};

}  // namespace pqkx::server
