#pragma once

#include "core/upkeep.hpp"
#include "server/jobs/context.hpp"

namespace sortie {

// All that a project holds, at once.

// Its repository, datasets, models, links and named images, into a project that has none. They have
// nothing in common afterwards.
void copy_contents(const JobContext& jobs, const Project& from, Owner to, const Tell& tell);

// Removes it with those and its jobs; its credits go back. Throws Code::conflict, before it removes
// anything, while a job needs it.
void remove_project(const JobContext& jobs, ProjectId project);

}  // namespace sortie
