#include "pqkx/rotation.h"

#include <algorithm>

namespace pqkx {
namespace {

// Out of line, since its callers hold secrets and ARMv7 converts these numbers in uneven time.
[[gnu::noinline]] Rotation::Duration ShortenedVartime(Rotation::Duration wait, double fraction) {
  return wait - std::chrono::duration_cast<Rotation::Duration>(wait * fraction);
}

}  // namespace

std::string_view Name(Role role) {
  if (role == Role::kNone) return "none";
  if (role == Role::kInitiator) return "initiator";
  return role == Role::kResponder ? "responder" : "follower";
}

Rotation::Rotation(const Fingerprint& own, const Fingerprint& peer, Time now)
    : leads_(own < peer), newest_answer_(now) {}

void Rotation::SetFingerprints(const Fingerprint& own, const Fingerprint& peer, Time now) {
  const bool led = std::exchange(leads_, own < peer);
  if (led || !leads_) return;
  following_ = false;
  due_ = std::min(due_, now);  // From now on it refuses the peer's rotations.
}

void Rotation::SetInterval(std::optional<Duration> interval, Time now) {
  if (interval == interval_) return;
  interval_ = interval;
  due_ = now;
  backoff_ = kFirstBackoff;
  following_ = false;
  last_error_.clear();
}

std::optional<KeyRequest> Rotation::Start(Time now) {
  if (state(now) != State::kDue) return std::nullopt;
  const auto lifetime = std::min(std::chrono::ceil<std::chrono::seconds>(*interval_) + kGrace,
                                 std::chrono::seconds(UINT32_MAX));
  running_ = Running{.started = now, .lifetime = lifetime};
  due_ = kNever;  // Events during the handshake may bring it forward again.
  return KeyRequest{.lifetime_seconds = static_cast<uint32_t>(lifetime.count()), .rotation = true};
}

bool Rotation::Finish(Result<SessionSecret> outcome, bool confirm_sent, Time now) {
  return Finish(std::move(outcome), confirm_sent, now, Timing());
}

bool Rotation::Finish(Result<SessionSecret> outcome, bool confirm_sent, Time now,
                      const Timing& timing) {
  const Running run = std::exchange(running_, std::nullopt).value();
  if (outcome && !run.crossed) {
    Commit({*std::move(outcome), now, now + run.lifetime, /*from_peer=*/false}, now);
    following_ = false;
    due_ = std::min(due_, run.started + ShortenedVartime(run.lifetime - kGrace, timing.sooner));
    return true;
  }
  if (run.crossed && !confirm_sent) return false;  // It changed nothing, and is no longer needed.

  const bool refused = !outcome && confirm_sent && outcome.error().reason() == Reason::kAborted;
  if (refused && !leads_) {
    following_ = true;
    if (in_force_ && in_force_->from_peer) {
      last_error_.clear();
      due_ = std::min(due_, in_force_->expires);
      return false;
    }
  }
  // A success gets here if it crossed the peer's rotation: then neither host can tell which of
  // the two the other committed last.
  if (!outcome && interval_ && outcome.error().reason() != Reason::kCancelled) {
    last_error_ = outcome.error().message();
  }
  due_ = std::min(due_, NextRetry(run.started, now, timing));
  return false;
}

Status Rotation::MayAccept() const {
  if (!interval_ || !leads_) return {};
  return Error(Reason::kAborted,
               "both hosts are set to rotate, so the one with the lower fingerprint starts the "
               "rotations; it must be able to reach the other");
}

Status Rotation::Accept(SessionSecret secret, Duration lifetime, Time answered, Time now) {
  PQKX_TRY(MayAccept());
  if (answered <= newest_answer_) {
    return Error(Reason::kAborted, "a newer rotation has overtaken this one");
  }
  Commit({std::move(secret), now, now + lifetime, /*from_peer=*/true}, answered);
  Follow();
  return {};
}

void Rotation::Adopt(std::optional<InForce> next) {
  if (!next) return in_force_.reset();
  Commit(*std::move(next), newest_answer_);
  if (in_force_->from_peer) return Follow();
  following_ = false;
  if (running_) running_->crossed = true;
}

// The peer's rotation has been committed.
void Rotation::Follow() {
  following_ = peer_rotates_ = true;
  if (MayAccept()) due_ = in_force_->expires;
  if (running_) running_->crossed = true;
}

void Rotation::StreamEnded(Time now) { due_ = std::min<Time>(due_, now + kFirstBackoff); }

bool Rotation::Expire(Time now) {
  if (!in_force_ || now < in_force_->expires) return false;
  in_force_.reset();
  return true;
}

Rotation::Time Rotation::NextWake() const {
  return std::min(in_force_ ? in_force_->expires : kNever, interval_ && !running_ ? due_ : kNever);
}

Rotation::State Rotation::state(Time now) const {
  if (running_) return running_->crossed ? State::kCrossed : State::kRunning;
  if (!interval_) return State::kOff;
  return now < due_ ? State::kWaiting : State::kDue;
}

Role Rotation::role() const {
  if (interval_) return following_ ? Role::kFollower : Role::kInitiator;
  return peer_rotates_ ? Role::kResponder : Role::kNone;
}

void Rotation::Commit(InForce next, Time answered) {
  in_force_ = std::move(next);
  newest_answer_ = answered;
  backoff_ = kFirstBackoff;
  last_error_.clear();
}

// The back-off runs from the start of the failed handshake, so that a timeout does not add to it.
Rotation::Time Rotation::NextRetry(Time started, Time now, const Timing& timing) {
  const Duration wait = std::min(backoff_, timing.longest_backoff);
  backoff_ = timing.backoff_growth * wait;
  return std::max<Time>(started + ShortenedVartime(wait, timing.sooner), now + kFirstBackoff);
}

}  // namespace pqkx
