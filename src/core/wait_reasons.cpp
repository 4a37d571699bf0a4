#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/schedule.hpp"

namespace sortie {
namespace {

using Condition = Slot::Condition;
using For = Wait::For;

std::string place_text(const Wait& wait) {
  const std::string place = wait.place == 1
                                ? "it is next in the queue"
                                : fmt::format("it is number {} in the queue", wait.place);
  return wait.start_by ? fmt::format("{}, and the jobs in its way end by {}", place,
                                     to_local_time(*wait.start_by))
                       : place;
}

Reason explain_devices(const Wait& wait, std::span<const Slot> slots) {
  const std::string needs = "it needs " + to_text(DeviceRequest{"", wait.gpus});
  if (wait.eligible.none())
    return {"waiting_for_devices", needs + ", and the pool knows of none that suits it",
            "see 'sortie devices' and 'sortie doctor'"};
  int free = 0;
  bool unread = false;
  Strings troubles;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    if (!wait.eligible[i] || slot.used + std::min(wait.gpus, one_gpu) > one_gpu) continue;
    unread |= slot.condition == Condition::unread;
    slot.condition > Condition::unread ? troubles.push_back(slot.device.id + " " + slot.trouble)
                                       : void(++free);
  }
  if (unread && wait.other == wait.job && free * Gpus::scale >= wait.gpus.count)
    return {"checking_devices", "its devices are being checked", ""};
  if (wait.other != wait.job)
    troubles.insert(troubles.begin(), fmt::format("job {} goes first", wait.other.count));
  std::string message = fmt::format("{}, and {} of the {} that suit it {} free", needs, free,
                                    wait.eligible.count(), free == 1 ? "is" : "are");
  for (const std::string& trouble : std::span{troubles}.first(std::min<size_t>(troubles.size(), 4)))
    message += "; " + trouble;
  return {"waiting_for_devices", message + "; " + place_text(wait),
          "'sortie devices' shows who holds them"};
}

Reason explain_quota(For what) {
  const bool of_user = what == For::user_jobs || what == For::user_gpus,
             jobs = what == For::user_jobs || what == For::project_jobs;
  return {"waiting_for_quota",
          fmt::format("its {}'s quota of {} is taken up", of_user ? "user" : "project",
                      jobs ? "running jobs" : "devices"),
          fmt::format("it starts when another ends; 'sortie {}' shows the quota",
                      of_user ? "whoami" : "project show")};
}

}  // namespace

Reason explain(const Wait& wait, const Resources& free, std::span<const Slot> slots) {
  const std::string place = place_text(wait);
  const std::string hint = wait.place == 1 ? "'sortie ls' shows the jobs that hold them"
                                           : fmt::format(
                                                 "with a short --time it may start in a gap; "
                                                 "'sortie update {} --priority N' moves it",
                                                 wait.job.count);
  switch (wait.what) {
    case For::cpus:
      return {"waiting_for_cpus",
              fmt::format("it needs {}, and the pool has {} free; {}", to_text(wait.needs.cpus),
                          to_text(std::max(Cpus{}, free.cpus)), place),
              hint};
    case For::memory:
      return {
          "waiting_for_memory",
          fmt::format("it needs {} of memory, and the pool has {} free; {}",
                      to_text(wait.needs.memory), to_text(std::max(Bytes{}, free.memory)), place),
          hint};
    case For::turn:
      return {"waiting_for_turn",
              fmt::format("job {} goes first and is waiting for room; {}", wait.other.count, place),
              hint};
    case For::dependency:
      return {"waiting_for_job", fmt::format("it waits for job {} to succeed", wait.other.count),
              fmt::format("see 'sortie why {}'", wait.other.count)};
    case For::devices:
      return explain_devices(wait, slots);
    case For::drain:
      return {"pool_drained", "an administrator has drained its pool", "'sortie pools' says why"};
    case For::preemption:
      return {"waiting_for_preemption",
              fmt::format("job {} has a lower priority, and is giving way; {}", wait.other.count,
                          place),
              ""};
    case For::last_attempt:
      return {"waiting_to_retry", "it is retried once the results of its last attempt are saved",
              ""};
    default:
      return explain_quota(wait.what);
  }
}

}  // namespace sortie
