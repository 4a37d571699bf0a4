#pragma once

#include "server/jobs/context.hpp"
#include "server/route.hpp"

// What users do to jobs. Each returns once its effect is durable, and is safe to repeat.
namespace sortie {

void stop_job(const JobContext& jobs, const Caller& caller, JobId id);
void update_job(const JobContext& jobs, const Caller& caller, JobId id,
                const api::JobUpdate& update);
// Only one that has ended.
void remove_job(const JobContext& jobs, JobId id);

// Throws Code::forbidden.
void check_priority(const JobContext& jobs, const Caller& caller, int priority);

}  // namespace sortie
