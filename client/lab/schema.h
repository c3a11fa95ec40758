// The name that each field has in a file. Writing JSON, reading it and writing CSV all follow it.
//
// Fields(record, visit) calls visit(name, field) for each field. A field added after a release
// must be a std::optional, so that the files of that release can still be read.
#pragma once

#include <concepts>

#include "lab/results.h"

namespace pqkx::lab {

template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::same_as<T, std::string>;

void Fields(Is<Summary> auto& summary, auto&& visit) {
  visit("min", summary.min);
  visit("p25", summary.p25);
  visit("p50", summary.p50);
  visit("p75", summary.p75);
  visit("p95", summary.p95);
  visit("p99", summary.p99);
  visit("max", summary.max);
  visit("mean", summary.mean);
}

void Fields(Is<Interval> auto& interval, auto&& visit) {
  visit("low", interval.low);
  visit("high", interval.high);
}

void Fields(Is<PacketShape> auto& shape, auto&& visit) {
  visit("loss_percent", shape.loss_percent);
  visit("jitter_us", shape.jitter_us);
  visit("mtu", shape.mtu);
  visit("seed", shape.seed);
}

void Fields(Is<EmulatedLink> auto& link, auto&& visit) {
  visit("name", link.name);
  visit("emulated", link.emulated);
  visit("rtt_us", link.rtt_us);
  visit("bits_per_second", link.bits_per_second);
  visit("packets", link.packets);
}

void Fields(Is<Limits> auto& limits, auto&& visit) {
  visit("cpu_cores", limits.cpu_cores);
  visit("memory_bytes", limits.memory_bytes);
}

void Fields(Is<Throttling> auto& throttling, auto&& visit) {
  visit("quota_periods", throttling.quota_periods);
  visit("thermal_events", throttling.thermal_events);
  visit("firmware_flags", throttling.firmware_flags);
}

void Fields(Is<Environment> auto& environment, auto&& visit) {
  visit("version", environment.version);
  visit("host", environment.host);
  visit("cpu", environment.cpu);
  visit("architecture", environment.architecture);
  visit("cores", environment.cores);
  visit("kernel", environment.kernel);
  visit("backend", environment.backend);
  visit("liboqs", environment.liboqs);
  visit("governor", environment.governor);
  visit("emulation", environment.emulation);
  visit("limits", environment.limits);
  visit("throttling", environment.throttling);
}

void FactFields(auto& facts, auto&& visit) {
  visit("scheme", facts.scheme);
  visit("tier", facts.tier);
  visit("classical_bits", facts.classical_bits);
  visit("quantum_bits", facts.quantum_bits);
  visit("superseded_by", facts.superseded_by);
}

void Fields(Is<KemResult::Reused> auto& reused, auto&& visit) {
  visit("encaps_us", reused.encaps.median);
  visit("encaps_iqr_us", reused.encaps.iqr);
  visit("decaps_us", reused.decaps.median);
  visit("decaps_iqr_us", reused.decaps.iqr);
}

void Fields(Is<KemResult> auto& row, auto&& visit) {
  FactFields(row, visit);
  visit("backend", row.backend);
  visit("count", row.count);
  visit("failures", row.failures);
  visit("keygen_us", row.keygen.median);
  visit("keygen_iqr_us", row.keygen.iqr);
  visit("encaps_us", row.encaps.median);
  visit("encaps_iqr_us", row.encaps.iqr);
  visit("decaps_us", row.decaps.median);
  visit("decaps_iqr_us", row.decaps.iqr);
  visit("exchange_us", row.exchange.median);
  visit("exchange_iqr_us", row.exchange.iqr);
  visit("reused_key", row.reused);
  visit("public_key_bytes", row.public_key_bytes);
  visit("ciphertext_bytes", row.ciphertext_bytes);
  visit("secret_key_bytes", row.secret_key_bytes);
  visit("shared_secret_bytes", row.shared_secret_bytes);
  visit("stack_bytes", row.stack_bytes);
  visit("heap_bytes", row.heap_bytes);
  visit("random_bytes", row.random_bytes);
  visit("keygen_interval_us", row.keygen.interval);
  visit("encaps_interval_us", row.encaps.interval);
  visit("decaps_interval_us", row.decaps.interval);
  visit("exchange_interval_us", row.exchange.interval);
}

void Fields(Is<Phases> auto& phases, auto&& visit) {
  visit("connect", phases.connect);
  visit("keygen", phases.keygen);
  visit("wait", phases.wait);
  visit("decaps", phases.decaps);
  visit("confirm", phases.confirm);
}

void Fields(Is<Traffic> auto& traffic, auto&& visit) {
  visit("sent", traffic.sent);
  visit("received", traffic.received);
}

void Fields(Is<LatencyIntervals> auto& intervals, auto&& visit) {
  visit("p50", intervals.p50);
  visit("p95", intervals.p95);
  visit("p99", intervals.p99);
}

void Fields(Is<RetryCost> auto& cost, auto&& visit) {
  visit("computed_rate", cost.computed_rate);
  visit("per_million_interval", cost.per_million_interval);
  visit("first_try_us", cost.first_try_us);
  visit("retried_us", cost.retried_us);
}

void Fields(Is<PacketCount> auto& count, auto&& visit) {
  visit("sent", count.sent);
  visit("lost", count.lost);
}

void Fields(Is<HandshakeResult> auto& row, auto&& visit) {
  FactFields(row, visit);
  visit("pattern", row.pattern);
  visit("connection", row.connection);
  visit("link", row.link);
  visit("concurrency", row.concurrency);
  visit("count", row.count);
  visit("failures", row.failures);
  visit("attempts", row.attempts);
  visit("retries", row.retries);
  visit("error", row.error);
  visit("key_id", row.key_id);
  visit("latency_us", row.latency_us);
  visit("alice_key_us", row.alice_key_us);
  visit("phases_us", row.phases_us);
  visit("message_bytes", row.message_bytes);
  visit("wire_bytes", row.wire_bytes);
  visit("per_second", row.per_second);
  visit("latency_interval_us", row.latency_interval_us);
  visit("retry_cost", row.retry_cost);
  visit("ip_bytes", row.ip_bytes);
  visit("packets", row.packets);
}

void Fields(Is<ArithResult> auto& row, auto&& visit) {
  visit("experiment", row.experiment);
  visit("method", row.method);
  visit("backend", row.backend);
  visit("time_ns", row.time_ns);
  visit("iqr_ns", row.iqr_ns);
  visit("count", row.count);
  visit("interval_ns", row.interval_ns);
}

void Fields(Is<SignResult> auto& row, auto&& visit) {
  visit("scheme", row.scheme);
  visit("nist_category", row.nist_category);
  visit("superseded_by", row.superseded_by);
  visit("count", row.count);
  visit("keys", row.keys);
  visit("keygen_us", row.keygen.median);
  visit("keygen_iqr_us", row.keygen.iqr);
  visit("sign_us", row.sign.median);
  visit("sign_iqr_us", row.sign.iqr);
  visit("verify_us", row.verify.median);
  visit("verify_iqr_us", row.verify.iqr);
  visit("public_key_bytes", row.public_key_bytes);
  visit("signature_bytes", row.signature_bytes);
  visit("keygen_interval_us", row.keygen.interval);
  visit("sign_interval_us", row.sign.interval);
  visit("verify_interval_us", row.verify.interval);
}

void Fields(Is<Finding> auto& row, auto&& visit) {
  visit("paper", row.paper);
  visit("claim", row.claim);
  visit("unit", row.unit);
  visit("published", row.published);
  visit("measured", row.measured);
  visit("verdict", row.verdict);
  visit("detail", row.detail);
}

void Fields(Is<Skipped> auto& skipped, auto&& visit) {
  visit("scheme", skipped.scheme);
  visit("reason", skipped.reason);
}

void Fields(Is<Daemon> auto& daemon, auto&& visit) {
  visit("address", daemon.address);
  visit("version", daemon.version);
}

// What holds for all of a run's rows.
void RunFields(Is<Run> auto& run, auto&& visit) {
  visit("label", run.label);
  visit("started", run.started);
  visit("interrupted", run.interrupted);
  visit("environment", run.environment);
  visit("daemon", run.daemon);
}

}  // namespace pqkx::lab
