#pragma once

#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// /healthz, and /metrics for Prometheus.
void add_monitoring_routes(Routes& routes, const JobContext& jobs);

}  // namespace sortie
