// One host's side of a pair's rotating key (docs/protocol.md, "Rotation"). It does no I/O and
// reads no clock. Whoever drives it does this at NextWake(), and after each other call:
//
//   if (rotation.Expire(now)) TellWatchers();
//   if (auto request = rotation.Start(now)) RunHandshake(*request);  // It ends in Finish.
//   timer.Set(rotation.NextWake());
//
// Accept, Adopt and Expire change the key in force in any state. The states are of this host's own
// turn:
//
//   State     Event                                     Next
//   kOff      SetInterval                               kDue
//   kWaiting  the interval, a back-off or the peer's    kDue
//             key has run out
//   kWaiting  StreamEnded                               kWaiting, for kFirstBackoff at most
//   kDue      Start                                     kRunning
//   kDue      Accept                                    kWaiting, until the peer's key expires
//   kRunning  Accept                                    kCrossed
//   kRunning  Finish, with a secret                     kWaiting, for the interval
//   kRunning  Finish, refused while holding the         kWaiting, until that key expires
//             leader's key
//   kRunning  Finish, with any other error              kWaiting, for a back-off
//   kCrossed  Finish, before Confirm or refused         kWaiting, until the peer's key expires
//   kCrossed  Finish otherwise: either may be in force  kWaiting, for a back-off
//   any       SetInterval with none                     kOff, after any Finish that is owed
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "pqkx/identity.h"
#include "pqkx/keys.h"

namespace pqkx {

// This host's part in rotating a pair's key.
enum class Role {
  kNone,       // Neither host has asked for rotation.
  kInitiator,  // This host starts the rotations.
  kResponder,  // The peer starts them.
  kFollower,   // Both are set to rotate, and this host gives way.
};

std::string_view Name(Role role);  // "none", "initiator", "responder" or "follower"

class Rotation {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Duration = std::chrono::steady_clock::duration;

  static constexpr Time kNever = Time::max();
  static constexpr std::chrono::seconds kGrace{60};  // A secret outlives the interval by this.
  static constexpr std::chrono::milliseconds kFirstBackoff{500};
  static constexpr std::chrono::milliseconds kLongestBackoff{5000};

  enum class State { kOff, kWaiting, kDue, kRunning, kCrossed };

  // For the wait that follows a handshake.
  struct Timing {
    Duration longest_backoff = kLongestBackoff;
    int backoff_growth = 2;
    double sooner = 0;  // The fraction by which the interval or the back-off is shortened.
  };

  struct InForce {
    SessionSecret secret;
    Time since;
    Time expires;
    bool from_peer;  // The peer started the handshake.
  };

  Rotation(const Fingerprint& own, const Fingerprint& peer, Time now);

  // One of the hosts has a new identity, which may change which of them leads.
  void SetFingerprints(const Fingerprint& own, const Fingerprint& peer, Time now);

  // Without an interval this host only answers. A new interval makes a rotation due at once.
  void SetInterval(std::optional<Duration> interval, Time now);

  // What to ask of the peer, if a rotation is due and none is running.
  std::optional<KeyRequest> Start(Time now);

  // The end of the handshake that Start asked for. True if the secret in force changed.
  bool Finish(Result<SessionSecret> outcome, bool confirm_sent, Time now);
  bool Finish(Result<SessionSecret> outcome, bool confirm_sent, Time now, const Timing& timing);

  // The peer's rotation, once its Confirm has passed every other check. `answered` is when this
  // host made that handshake's Answer: the monotonic clock is what numbers the Answers.
  // On success the secret in force has changed; send Done.
  Status Accept(SessionSecret secret, Duration lifetime, Time answered, Time now);

  // Whether the peer may rotate at all. Accept checks this too.
  Status MayAccept() const;

  // Puts a secret in force that this host's replicas have committed to, or with none wipes it.
  void Adopt(std::optional<InForce> next);

  // A stream on which a rotation succeeded has ended, whichever host opened it.
  void StreamEnded(Time now);

  // Wipes a secret whose lifetime is over. True if there was one.
  bool Expire(Time now);

  // When Start or Expire next has work to do, or kNever.
  Time NextWake() const;

  const std::optional<InForce>& in_force() const { return in_force_; }
  State state(Time now) const;
  Role role() const;

  // Why this host's last rotation failed. Empty if it did not, or a later one has succeeded.
  const std::string& last_error() const { return last_error_; }

 private:
  struct Running {
    Time started;
    Duration lifetime;
    bool crossed = false;  // The peer's rotation was accepted meanwhile.
  };

  void Commit(InForce next, Time answered);
  void Follow();
  Time NextRetry(Time started, Time now, const Timing& timing);

  bool leads_;  // This host has the lower fingerprint.
  std::optional<Duration> interval_;
  std::optional<InForce> in_force_;
  std::optional<Running> running_;
  Time newest_answer_;
  Time due_ = kNever;
  Duration backoff_ = kFirstBackoff;
  bool following_ = false;
  bool peer_rotates_ = false;  // It outlasts the key, so that a missing key shows as a fault.
  std::string last_error_;
};

}  // namespace pqkx
