#pragma once

#include <memory>
#include <string>

#include "common/net/reactor.h"
#include "pqkx/secret.h"

namespace pqkx::cli {

// Runs a shell command after each change, with the keys on its standard input, until it succeeds.
// It runs on a thread of its own, so one that hangs cannot keep an expired key in its file.
class KeyHook {
 public:
  KeyHook(net::Reactor& reactor, std::string command, std::chrono::microseconds timeout)
      : reactor_(reactor), command_(std::move(command)), timeout_(timeout) {}

  // One run at a time: changes that come meanwhile give one more, with the last of them.
  void Tell(SecretBytes input);

  // Once the reactor has stopped: waits for the run under way, and tries any later change once.
  // False if the command never took the last change.
  bool Finish();

 private:
  void Start();
  void Ended();
  Status Run(const SecretBytes& input) const;

  net::Reactor& reactor_;
  const std::string command_;
  const std::chrono::microseconds timeout_;
  std::shared_ptr<const SecretBytes> wanted_;   // Null once the command has taken it.
  std::shared_ptr<const SecretBytes> running_;  // Null between runs.
  Status outcome_;                              // The worker's, while it runs.
  async::Duration pause_{};                     // Zero unless the last run failed.
  async::Timer retry_{reactor_};
  net::WorkerPool worker_{1};
};

}  // namespace pqkx::cli
