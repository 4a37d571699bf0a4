#pragma once

#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// Projects, their members and their secrets.
void add_project_routes(Routes& routes, const JobContext& jobs);
// What git itself calls, and snapshots of commits.
void add_git_routes(Routes& routes, const JobContext& jobs);

}  // namespace sortie
