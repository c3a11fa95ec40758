#pragma once

#include <filesystem>
#include <vector>

#include "wireguard/tunnels.h"

namespace pqkx::wireguard {

// Prometheus's text format, for node_exporter's textfile collector. The file is replaced whole.
Status WriteMetrics(const std::filesystem::path& file, const std::vector<TunnelReport>& reports);

// Fails unless `file` is absent, empty or a file of these metrics, so that a slip costs no other.
Status CheckMetricsFile(const std::filesystem::path& file);

}  // namespace pqkx::wireguard
