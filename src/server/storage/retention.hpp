#pragma once

#include "core/upkeep.hpp"
#include "db/assets.hpp"
#include "db/roots.hpp"
#include "server/jobs/context.hpp"

namespace sortie {

// What the retention settings no longer keep.
struct Expiry {
  std::set<JobId> jobs;
  std::set<JobId> results;
  std::set<int64_t> images;  // that have no name and no job, whatever the settings
  std::map<int64_t, db::VersionRow> versions;
  std::set<JobId> forgotten;  // removed now or before, and no longer the recipe of any version

  // Whether a root would remain.
  bool spares(const db::Root& root) const;
};

// It spares the versions that unfinished jobs take, and those from which others were made.
Expiry find_expiry(db::Session& session, const Retention& retention, TimePoint now);
void describe(const Expiry& expiry, Collection& report);
void carry_out(const JobContext& jobs, const Expiry& expiry, const Tell& tell);

}  // namespace sortie
