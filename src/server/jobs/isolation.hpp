#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/job_spec.hpp"
#include "server/settings/team.hpp"

namespace sortie {

// What the jobs of a team's users may reach of the machine.

Confinement confinement_of(const TeamSettings& team, const User& user);
// Nothing where the server is not root, and its jobs are confined as itself.
std::optional<HostUser> host_user_of(const TeamSettings& team, const User& user);

// The path without links. Throws Code::forbidden, whether or not it exists, unless it lies within
// those.
std::string allowed_path(std::span<const Mount> allowed, const std::string& path, bool writable);

// Likewise for all that the job would mount.
void confine_paths(const Confinement& confinement, JobSpec& spec);

}  // namespace sortie
