#pragma once

#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

void add_credit_routes(Routes& routes, const JobContext& jobs);

}  // namespace sortie
