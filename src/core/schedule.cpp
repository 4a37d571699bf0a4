#include "core/schedule.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/preflight.hpp"

namespace sortie {

namespace {

using Condition = Slot::Condition;

constexpr Duration recheck_interval = 2s;

// Gives out the devices during one pass over a queue.
class DeviceDesk {
 public:
  explicit DeviceDesk(Plan& plan) : plan_(plan) {
    for (size_t i = 0; i < plan.slots.size(); ++i) {
      const Slot& slot = plan.slots[i];
      open_[i] = slot.used < one_gpu;
      unread_[i] = slot.condition == Condition::unread;
      troubled_[i] = slot.condition > Condition::unread;
      devices_.push_back(slot.device);
    }
  }

  std::optional<DeviceSet> offer(const QueuedJob& job) {
    // A long queue is mostly of jobs that ask for the same.
    auto& refused = refused_[job.eligible];
    if (refused.contains(job.gpus)) return std::nullopt;
    const auto chosen = choose_devices(plan_.slots, job.eligible & open_ & ~troubled_, job.gpus);
    if (chosen && (*chosen & unread_).none()) return chosen;
    refused.insert(job.gpus);
    if (chosen) {
      plan_.reading_due = 0s;
    } else if ((job.eligible & troubled_).any() || !has_enough(job.eligible, devices_, job.gpus)) {
      plan_.reading_due = plan_.reading_due.value_or(recheck_interval);
    }
    // Nothing is kept for a job that waits on a repair or on someone else.
    if (has_enough(job.eligible & ~troubled_, devices_, job.gpus)) {
      open_ &= ~job.eligible;
      keepers_.emplace_back(job.id, job.eligible);
    }
    return std::nullopt;
  }

  void give(const QueuedJob& job, const DeviceSet& chosen) {
    plan_.devices[job.id] = chosen;
    for (size_t i = 0; i < plan_.slots.size(); ++i) {
      if (chosen[i]) plan_.slots[i].used += std::min(job.gpus, one_gpu);
    }
  }

  // The first job for which devices are kept that this one could use; itself if there is none.
  JobId first_waiting(const QueuedJob& job) const {
    for (const auto& [id, kept] : keepers_) {
      if ((kept & job.eligible).any()) return id;
    }
    return job.id;
  }

 private:
  Plan& plan_;
  std::vector<Device> devices_;
  DeviceSet open_, unread_, troubled_;
  std::unordered_map<DeviceSet, std::set<Gpus>> refused_;
  std::vector<std::pair<JobId, DeviceSet>> keepers_;
};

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
  return {"waiting_for_devices", message, "'sortie devices' shows who holds them"};
}

}  // namespace

Resources needs_of(const JobSpec& spec, const Resources& capacity) {
  return {spec.cpus.value_or(std::min(Cpus{Cpus::scale}, capacity.cpus)),
          spec.memory.value_or(Bytes{})};
}

void check_fits(const Resources& needs, const Resources& capacity, std::string_view pool) {
  if (needs.fits_in(capacity)) return;
  const bool cpus = needs.cpus > capacity.cpus;
  throw Error{Code::never_fits,
              fmt::format("the job asks for {}, and the pool {} has {} in all",
                          cpus ? to_text(needs.cpus) : to_text(needs.memory) + " of memory",
                          quote(pool), cpus ? to_text(capacity.cpus) : to_text(capacity.memory))}
      .hint(fmt::format(
          "lower --{0}, or raise the pool's '{0}' in server.yaml and restart the server",
          cpus ? "cpus" : "memory"));
}

bool goes_before(const QueuedJob& a, const QueuedJob& b) {
  return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

Plan schedule(Resources free, std::span<const QueuedJob> queue, std::vector<Slot> slots) {
  using For = Wait::For;
  Plan plan{.free = free, .slots = std::move(slots)};
  plan.waiting.reserve(queue.size());
  DeviceDesk desk{plan};
  std::optional<JobId> first;
  int place = 0;
  for (const QueuedJob& job : queue) {
    if (job.after) {
      plan.waiting.push_back({job.id, For::dependency, 0, *job.after, job.needs});
      continue;
    }
    if (job.held) {
      plan.waiting.push_back({job.id, For::last_attempt, 0, {}, job.needs});
      continue;
    }
    const auto devices = job.gpus.count > 0 ? desk.offer(job) : DeviceSet{};
    if (!devices) {
      plan.waiting.push_back({job.id, For::devices, ++place, desk.first_waiting(job), job.needs,
                              job.gpus, job.eligible});
    } else if (!first && job.needs.fits_in(plan.free)) {
      plan.start.push_back(job.id);
      plan.free = plan.free - job.needs;
      if (devices->any()) desk.give(job, *devices);
    } else {
      if (!first) first = job.id;
      For what = For::turn;
      if (job.needs.memory > plan.free.memory) what = For::memory;
      if (job.needs.cpus > plan.free.cpus) what = For::cpus;
      plan.waiting.push_back({job.id, what, ++place, *first, job.needs});
    }
  }
  return plan;
}

Reason explain(const Wait& wait, const Resources& free, std::span<const Slot> slots) {
  using For = Wait::For;
  const std::string place = wait.place == 1
                                ? "it is next in the queue"
                                : fmt::format("it is number {} in the queue", wait.place);
  const std::string hint =
      wait.place == 1
          ? "'sortie ls' shows the jobs that hold them"
          : fmt::format("'sortie update {} --priority N' moves it ahead", wait.job.count);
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
    case For::last_attempt:
      break;
  }
  return {"waiting_to_retry", "it is retried once the results of its last attempt are saved", ""};
}

}  // namespace sortie
