#include "server/jobs/shares.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <unordered_map>

namespace sortie {
namespace {

using Seconds = std::chrono::duration<double>;

Standing standing_under(const std::unordered_map<int64_t, Quota>& quotas, int64_t id,
                        const Quota& usual) {
  const auto own = quotas.find(id);
  const Quota& quota = own != quotas.end() ? own->second : usual;
  return {0, quota.jobs.value_or(INT64_MAX), quota.gpus.value_or(Gpus{INT64_MAX})};
}

}  // namespace

double Shares::decayed(const Use& use, TimePoint time) const {
  return use.seconds * std::exp2(-std::max(0.0, Seconds{time - use.at} / half_life_.value()));
}

void Shares::add_use(UserId user, double seconds, TimePoint time) {
  if (!half_life_) return;
  Use& use = use_[user.count];
  use = {decayed(use, time) + decayed({seconds, time}, use.at), std::max(time, use.at)};
}

void Shares::enter(Circumstances& around, Owner owner) const {
  if (!half_life_) return;
  if (const auto [user, is_new] = around.users.try_emplace(owner.user.count); is_new) {
    user->second = standing_under(quotas_.users, owner.user.count, quotas_.usual_user);
    if (const auto use = use_.find(owner.user.count); use != use_.end())
      user->second.use = decayed(use->second, around.now);
  }
  if (const auto [project, is_new] = around.projects.try_emplace(owner.project.count); is_new)
    project->second = standing_under(quotas_.projects, owner.project.count, quotas_.usual_project);
}

void Shares::count(Circumstances& around, Owner owner, Gpus gpus, double share,
                   TimePoint since) const {
  if (!half_life_) return;
  enter(around, owner);
  for (Standing* standing :
       {&around.users[owner.user.count], &around.projects[owner.project.count]})
    *standing = {standing->use + share * (weight_of_holding + Seconds{around.now - since}.count()),
                 standing->jobs_left - 1, standing->gpus_left - gpus};
}

}  // namespace sortie
