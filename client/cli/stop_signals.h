#pragma once

#include <csignal>

#include "common/net/reactor.h"

namespace pqkx::cli {

// For a command that runs until it is stopped, and must then withdraw its keys.
inline void StopOnSignals(net::Reactor& reactor) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed output must not end it before that.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    reactor.OnSignal(signal, [&reactor] { reactor.Stop(); });
  }
}

}  // namespace pqkx::cli
