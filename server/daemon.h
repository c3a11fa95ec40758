#pragma once

#include <memory>
#include <string>

#include "pqkx/identity.h"
#include "server/options.h"

namespace pqkx::server {

// All of pqkxd but its command line.
//
// The thread that calls Run accepts local connections and receives signals. The Node, the port and
// every call live on the Loop. Workers run KEMs when the Scheduler says so.
class Daemon {
 public:
  // Reads the files, making an identity if there is none, and binds the addresses. Callers wait in
  // the kernel's queue until Run. A replica first waits some seconds to be in step with the others.
  static Result<std::unique_ptr<Daemon>> Start(Options options);

  // Ends the calls, wipes the keys and removes the socket.
  ~Daemon();

  // Makes SIGTERM and SIGINT stop it, and SIGHUP reload it. Call before Run.
  void HandleSignals();

  void Run();   // Returns after Stop.
  void Stop();  // From any thread.

  const Fingerprint& fingerprint() const;

  // HOST:PORT with the real port. Each is empty if it is off.
  const std::string& address() const;
  const std::string& metrics_address() const;

 private:
  struct Parts;
  explicit Daemon(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace pqkx::server
