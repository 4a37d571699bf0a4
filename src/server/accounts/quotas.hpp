#pragma once

#include <optional>

#include "core/job_spec.hpp"
#include "db/database.hpp"
#include "server/settings/team.hpp"

namespace sortie {

// The quotas that are not the scheduler's. These throw Code::over_quota.

// Gives a job without a time limit the longest that it may have.
void apply_quotas(db::Session& session, const TeamSettings& team, Owner owner, JobSpec& spec);

// What the project may still store, by its own quota and its creator's; nothing if there is no
// limit.
std::optional<Bytes> storage_left(db::Session& session, const TeamSettings& team,
                                  ProjectId project);
void require_storage(db::Session& session, const TeamSettings& team, ProjectId project, Bytes more);

}  // namespace sortie
