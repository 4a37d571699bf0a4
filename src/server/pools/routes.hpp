#pragma once

#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// Pools, their flavors and devices, and the doctor.
void add_pool_routes(Routes& routes, const JobContext& jobs);

}  // namespace sortie
