#pragma once

#include <string>

#include "server/jobs/context.hpp"

namespace sortie {

// Where a job runs, and whether it can. These throw Code::invalid or Code::never_fits.

// By default the first.
const ConfiguredPool& choose_pool(const JobContext& jobs, const std::string& name);

// Fills in the pool, and what the flavor and the pool give where the job is silent.
const ConfiguredPool& settle_place(const JobContext& jobs, JobSpec& spec);

// A job's own variables go before its image's, as they do for NVIDIA's runtime.
ImageNeeds with_overrides(ImageNeeds needs, const Environment& variables);

// Returns warnings.
Strings check_needs_in_pool(const ConfiguredPool& pool, const JobSpec& spec,
                            const ImageNeeds& needs);

}  // namespace sortie
