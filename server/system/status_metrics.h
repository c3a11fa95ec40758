#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "pqkx/client/daemon_status.h"

namespace pqkx::server {

// The series that follow from a status: an age must be worked out when it is read, and a peer's
// series must vanish with it.
std::vector<prometheus::MetricFamily> StatusMetrics(const client::DaemonStatus& status);

}  // namespace pqkx::server
