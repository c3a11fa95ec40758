// All that a node knows of the world. The daemon supplies the real things, and the simulation
// pretend ones.
#pragma once

#include "common/exchange/initiator.h"
#include "server/node/key_store.h"
#include "server/node/monitor.h"
#include "server/node/replicas.h"
#include "server/node/source.h"

namespace pqkx::server {

// Decides where and when a KEM runs.
class Workers {
 public:
  virtual ~Workers() = default;

  // Runs `work` on any thread, and then `done` on the executor, perhaps before it returns. `caller`
  // only tells one caller from the next.
  virtual void Run(const Source& source, const void* caller, bool slow, async::Job work,
                   async::Job done) = 0;
};

struct Environment {
  async::Executor& executor;  // With its clock.
  Workers& workers;
  exchange::Dialer& dialer;
  KeyStore& store;
  exchange::PublicKeyCache& public_keys;
  Monitor& monitor;
  Random& jitter;  // Never a source of secrets.
  Replicas* replicas = nullptr;
};

}  // namespace pqkx::server
