#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pqkx/client/address.h"
#include "pqkx/client/daemon_status.h"
#include "server/node/monitor.h"

namespace pqkx::server {

// The daemon's Monitor: spdlog, and Prometheus metrics once Serve has succeeded. Every label's
// value is fixed here or comes from this host's own catalog and files, so a caller cannot add a
// series. Any thread may count and log.
class Metrics final : public Monitor {
 public:
  // Called on the server's own threads. Empty if the daemon does not answer.
  using StatusSource = std::function<std::optional<client::DaemonStatus>()>;

  Metrics();
  ~Metrics() override;

  // Returns HOST:PORT with the real port. Call it before any other thread uses the object.
  Result<std::string> Serve(const client::Address& address);

  // Adds the series that are worked out from the status at each scrape, until StopServing.
  void Expose(StatusSource status);
  void StopServing();

  void CountHandshake(Side side, const Kem& kem, int attempts,
                      std::optional<async::Duration> latency) override;
  void CountRefusal(Reason reason) override;
  void CountRefusedConnection();
  void SetOpenStreams(size_t count) override;

 private:
  struct State;

  bool Logs(Level level) const override;
  void Write(Level level, const std::string& line) override;

  std::shared_ptr<State> state_;
};

}  // namespace pqkx::server
