#include "server/system/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <spdlog/spdlog.h>

#include <array>
#include <map>

#include "server/system/status_metrics.h"

namespace pqkx::server {
namespace {

// In seconds: from loopback to a slow radio link.
const prometheus::Histogram::BucketBoundaries kLatencyBuckets = {
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10};

const std::map<Reason, const char*> kRefusalLabels = {
    {Reason::kInvalidArgument, "invalid_argument"},
    {Reason::kFailedPrecondition, "failed_precondition"},
    {Reason::kUnauthenticated, "unauthenticated"},
    {Reason::kPermissionDenied, "permission_denied"},
    {Reason::kResourceExhausted, "resource_exhausted"},
    {Reason::kAborted, "aborted"},
    {Reason::kDeadlineExceeded, "deadline_exceeded"},
    {Reason::kInternal, "other"}};
constexpr const char* kTooManyConnections = "too_many_connections";

spdlog::level::level_enum ToSpdlog(Monitor::Level level) {
  constexpr std::array kLevels{spdlog::level::trace, spdlog::level::debug, spdlog::level::info,
                               spdlog::level::warn};
  return kLevels.at(static_cast<size_t>(level));
}

auto& AddFamily(auto builder, prometheus::Registry& registry, const char* name, const char* help) {
  return builder.Name(name).Help(help).Register(registry);
}

}  // namespace

struct Metrics::State final : prometheus::Collectable {
  // A counter that appears with its first event shows no increase, so each starts at zero.
  State() {
    for (const auto& [reason, label] : kRefusalLabels) refusals.Add({{"reason", label}});
    refusals.Add({{"reason", kTooManyConnections}});
  }

  void StartCounters(const std::string& scheme) const {
    for (const char* role : {"initiator", "responder"}) {
      retries.Add({{"scheme", scheme}, {"role", role}});
      for (const char* result : {"ok", "failed"}) {
        handshakes.Add({{"scheme", scheme}, {"role", role}, {"result", result}});
      }
    }
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    if (const auto status = status_source()) {
      for (const std::string& scheme : status->schemes) StartCounters(scheme);
      families = StatusMetrics(*status);
    }
    std::ranges::move(registry.Collect(), std::back_inserter(families));
    return families;
  }

  StatusSource status_source;
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& handshakes = AddFamily(
      prometheus::BuildCounter(), registry, "pqkx_handshakes_total", "Handshakes that have ended");
  prometheus::Family<prometheus::Counter>& retries =
      AddFamily(prometheus::BuildCounter(), registry, "pqkx_reconciliation_retries_total",
                "Offers after the first of a handshake");
  prometheus::Family<prometheus::Histogram>& latency =
      AddFamily(prometheus::BuildHistogram(), registry, "pqkx_handshake_duration_seconds",
                "From the first Offer to Done");
  prometheus::Family<prometheus::Counter>& refusals =
      AddFamily(prometheus::BuildCounter(), registry, "pqkx_refusals_total",
                "Connections and streams refused on the TCP port");
  prometheus::Gauge& open_streams = AddFamily(prometheus::BuildGauge(), registry,
                                              "pqkx_open_streams", "Streams open on the TCP port")
                                        .Add({});
  std::optional<prometheus::Exposer> exposer;
};

Metrics::Metrics() = default;
Metrics::~Metrics() { StopServing(); }

Result<std::string> Metrics::Serve(const client::Address& address) try {
  state_ = std::make_shared<State>();
  state_->exposer.emplace(address.ToString(), /*num_threads=*/2);
  const auto port = static_cast<uint16_t>(state_->exposer->GetListeningPorts().at(0));
  return client::Address{address.host, port}.ToString();
} catch (const std::exception&) {  // Its text says only that some port could not be bound.
  return Error(
      Reason::kUnavailable, "cannot serve metrics on ", address.ToString(),
      ": the port is in use, or that is not an IPv4 address of this host; choose another with "
      "--metrics");
}

void Metrics::Expose(StatusSource status) {
  if (!state_) return;
  state_->status_source = std::move(status);
  state_->exposer->RegisterCollectable(state_);
}

void Metrics::StopServing() {
  if (state_) state_->exposer.reset();
}

void Metrics::CountHandshake(Side side, const Kem& kem, int attempts,
                             std::optional<async::Duration> latency) {
  if (!state_) return;
  prometheus::Labels labels = {{"scheme", kem.name()},
                               {"role", side == Side::kInitiator ? "initiator" : "responder"}};
  state_->retries.Add(labels).Increment(std::max(attempts - 1, 0));
  if (latency) {
    const std::chrono::duration<double> seconds = *latency;
    state_->latency.Add(labels, kLatencyBuckets).Observe(seconds.count());
  }
  labels["result"] = latency ? "ok" : "failed";
  state_->handshakes.Add(labels).Increment();
}

void Metrics::CountRefusal(Reason reason) {
  if (!state_) return;
  const Reason listed = kRefusalLabels.contains(reason) ? reason : Reason::kInternal;
  state_->refusals.Add({{"reason", kRefusalLabels.at(listed)}}).Increment();
}

void Metrics::CountRefusedConnection() {
  if (state_) state_->refusals.Add({{"reason", kTooManyConnections}}).Increment();
}

void Metrics::SetOpenStreams(size_t count) {
  if (state_) state_->open_streams.Set(static_cast<double>(count));
}

bool Metrics::Logs(Level level) const { return spdlog::should_log(ToSpdlog(level)); }

void Metrics::Write(Level level, const std::string& line) {
  spdlog::log(ToSpdlog(level), "{}", line);
}

}  // namespace pqkx::server
