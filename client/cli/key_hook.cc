#include "cli/key_hook.h"

#include <algorithm>

#include "cli/command.h"
#include "follower/subprocess.h"

namespace pqkx::cli {
namespace {

constexpr std::chrono::milliseconds kFirstHookPause{250};
constexpr std::chrono::seconds kLongestHookPause{30};

}  // namespace

void KeyHook::Tell(SecretBytes input) {
  wanted_ = std::make_shared<const SecretBytes>(std::move(input));
  if (!running_) Start();
}

bool KeyHook::Finish() {
  worker_.Join();
  if (!wanted_ || (running_ == wanted_ && outcome_)) return true;
  const Status last = Run(*wanted_);
  if (!last) Note("--exec: " + last.error().message() + "; its program may still hold a key");
  return static_cast<bool>(last);
}

void KeyHook::Start() {
  retry_.Cancel();
  running_ = wanted_;
  worker_.Post([this, input = running_] {
    outcome_ = Run(*input);
    reactor_.Post([this] { Ended(); });
  });
}

void KeyHook::Ended() {
  const bool outdated = std::exchange(running_, nullptr) != wanted_;
  if (outcome_) {
    if (std::exchange(pause_, {}).count() > 0) Note("--exec works again");
  } else {
    pause_ = std::clamp<async::Duration>(2 * pause_, kFirstHookPause, kLongestHookPause);
    Note("--exec: " + outcome_.error().message() + "; trying again");
  }
  if (outdated) return Start();
  if (outcome_) return wanted_.reset();
  retry_.Set(reactor_.Now() + pause_, [this] { Start(); });
}

Status KeyHook::Run(const SecretBytes& input) const try {
  PQKX_TRY(follower::RunProgram({"/bin/sh", "-c", command_}, input.Expose(), timeout_));
  return {};
} catch (const std::exception& error) {
  return Error(Reason::kUnavailable, error.what());
}

}  // namespace pqkx::cli
