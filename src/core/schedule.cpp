#include "core/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

#include "core/fair_order.hpp"
#include "core/outlook.hpp"
#include "core/preflight.hpp"

namespace sortie {
namespace {

using Condition = Slot::Condition;
using For = Wait::For;

constexpr Duration recheck_interval = 2s;
// While it is not known when a waiting job can start, it may be put off by so long, once.
constexpr Duration blind_backfill = 1h;

bool asks_the_same(const QueuedJob& a, const QueuedJob& b) {
  const auto wish = [](const QueuedJob& job) {
    return std::tie(job.needs.cpus, job.needs.memory, job.gpus, job.length, job.after, job.held,
                    job.owner.user, job.owner.project);
  };
  return wish(a) == wish(b);
}

// One pass over a queue.
class Pass {
 public:
  Pass(Resources free, std::vector<Slot> slots, Circumstances around)
      : plan_{.free = free, .slots = std::move(slots)}, around_(std::move(around)) {
    for (size_t i = 0; i < plan_.slots.size(); ++i) {
      const Slot& slot = plan_.slots[i];
      roomy_[i] = slot.used < one_gpu;
      unread_[i] = slot.condition == Condition::unread;
      troubled_[i] = slot.condition > Condition::unread;
      devices_.push_back(slot.device);
    }
  }

  Plan run(std::span<const QueuedJob> queue) && {
    plan_.waiting.reserve(queue.size());
    auto order = fair_order(queue, around_, devices_.size());
    if (std::ranges::any_of(queue, &QueuedJob::heir))
      std::ranges::stable_partition(order, &QueuedJob::heir);
    for (const QueuedJob* job : order) {
      if (stuck_ != nullptr && asks_the_same(*job, *stuck_)) {
        Wait& wait = plan_.waiting.emplace_back(plan_.waiting.back());
        wait.job = job->id;
        wait.place = ++place_;
      } else {
        consider(*job);
      }
    }
    return std::move(plan_);
  }

 private:
  // What is kept for a job that waits, and lent to those that end by then.
  struct Claim {
    JobId job;
    DeviceSet devices;
    TimePoint until;
  };

  void consider(const QueuedJob& job) {
    stuck_ = nullptr;
    Wait wait{job.id,    For::dependency, 0,           job.after.value_or(JobId{}),
              job.needs, job.gpus,        job.eligible};
    if (const auto hindrance = hindrance_of(job)) {
      wait.what = *hindrance;
      return plan_.waiting.push_back(wait);
    }
    if (around_.engine) return start(job, {});
    const auto devices = job.gpus.count > 0 ? offer(job) : DeviceSet{};
    const bool may_pass = !first_ || ends_by(job, first_->until);
    if (devices && (*devices & unread_).none() && may_pass && job.needs.fits_in(plan_.free))
      return start(job, *devices);
    wait.place = ++place_;
    if (!devices || (*devices & unread_).any()) {
      wait_for_devices(job, devices.has_value(), wait);
    } else {
      wait_for_room(job, wait);
    }
    plan_.waiting.push_back(wait);
  }

  std::optional<For> hindrance_of(const QueuedJob& job) {
    if (job.after) return For::dependency;
    if (job.held) return For::last_attempt;
    if (around_.drained) return For::drain;
    for (const bool of_user : {true, false}) {
      Standing* standing = standing_of(job, of_user);
      if (standing == nullptr) continue;
      if (standing->jobs_left <= 0) return of_user ? For::user_jobs : For::project_jobs;
      if (job.gpus.count == 0 || job.gpus <= standing->gpus_left) continue;
      // Or their small jobs would keep their large one waiting for ever.
      standing->gpus_left = {};
      return of_user ? For::user_gpus : For::project_gpus;
    }
    return std::nullopt;
  }

  Standing* standing_of(const QueuedJob& job, bool of_user) {
    auto& all = of_user ? around_.users : around_.projects;
    const auto found = all.find(of_user ? job.owner.user.count : job.owner.project.count);
    return found != all.end() ? &found->second : nullptr;
  }

  bool ends_by(const QueuedJob& job, TimePoint time) const {
    return job.length && around_.now + *job.length <= time;
  }

  std::optional<DeviceSet> offer(const QueuedJob& job) {
    DeviceSet among = job.eligible & roomy_ & ~troubled_;
    for (const Claim& claim : claims_) {
      if (!ends_by(job, claim.until)) among &= ~claim.devices;
    }
    if (among.none()) return std::nullopt;
    // A long queue is mostly of jobs that ask for the same.
    const auto [answer, is_new] = offers_[among].try_emplace(job.gpus);
    if (is_new) answer->second = choose_devices(plan_.slots, among, job.gpus);
    return answer->second;
  }

  void start(const QueuedJob& job, const DeviceSet& devices) {
    plan_.start.push_back(job.id);
    plan_.free = plan_.free - job.needs;
    if (first_ || (devices & claimed_).any()) plan_.backfilled.insert(job.id);
    const Gpus share = std::min(job.gpus, one_gpu);
    around_.running.push_back(
        {job.id, job.priority, job.needs, devices, share,
         job.length ? std::optional{around_.now + *job.length} : std::nullopt});
    for (const bool of_user : {true, false}) {
      if (Standing* standing = standing_of(job, of_user))
        *standing = {0, standing->jobs_left - 1, standing->gpus_left - job.gpus};
    }
    if (devices.none()) return;
    plan_.devices[job.id] = devices;
    offers_.clear();
    for (size_t i = 0; i < plan_.slots.size(); ++i) {
      if (devices[i]) roomy_[i] = (plan_.slots[i].used += share) < one_gpu;
    }
  }

  void wait_for_devices(const QueuedJob& job, bool only_unread, Wait& wait) {
    const auto earlier = std::ranges::find_if(
        claims_, [&](const Claim& claim) { return (claim.devices & job.eligible).any(); });
    wait.what = For::devices;
    wait.other = earlier != claims_.end() ? earlier->job : job.id;
    const auto [possible, is_new] = possible_[job.eligible].try_emplace(job.gpus);
    if (is_new) possible->second = has_enough(job.eligible & ~troubled_, devices_, job.gpus);
    if (only_unread) plan_.reading_due = 0s;
    if (!possible->second || (job.eligible & troubled_).any())
      plan_.reading_due = plan_.reading_due.value_or(recheck_interval);
    // Nothing is kept for a job that waits on a repair or on someone else.
    if (!possible->second || (job.eligible & ~claimed_).none()) return;
    claims_.push_back({job.id, job.eligible, only_unread ? around_.now : foresee(job, wait)});
    claimed_ |= job.eligible;
  }

  void wait_for_room(const QueuedJob& job, Wait& wait) {
    wait.what = job.needs.cpus > plan_.free.cpus       ? For::cpus
                : job.needs.memory > plan_.free.memory ? For::memory
                                                       : For::turn;
    wait.other = first_ ? first_->job : job.id;
    if (first_ && job.gpus.count == 0) stuck_ = &job;
    if (!first_) first_ = {job.id, {}, foresee(job, wait)};
  }

  // Until when what it waits for can be lent. It may have others give way.
  TimePoint foresee(const QueuedJob& job, Wait& wait) {
    const Outlook outlook{job, job.eligible & ~troubled_ & ~claimed_, plan_, around_.running};
    const auto going = around_.preempts && !first_ && !making_way_
                           ? outlook.in_the_way()
                           : std::vector<const RunningJob*>{};
    for (const RunningJob* other : going) {
      if (!other->leaving) plan_.preempt.emplace_back(other->id, job.id);
      if (other->priority >= job.priority) continue;
      wait.what = For::preemption;
      wait.other = other->id;
      making_way_ = true;
    }
    if (wait.what == For::preemption) return around_.now;
    wait.start_by = outlook.start_by();
    return wait.start_by.value_or(around_.now + blind_backfill);
  }

  Plan plan_;
  Circumstances around_;
  std::vector<Device> devices_;
  DeviceSet roomy_, unread_, troubled_, claimed_;
  std::vector<Claim> claims_;
  std::optional<Claim> first_;  // of the CPUs and the memory
  std::unordered_map<DeviceSet, std::map<Gpus, std::optional<DeviceSet>>> offers_;
  std::unordered_map<DeviceSet, std::map<Gpus, bool>> possible_;
  // The last job, if it waits behind the first and has changed nothing. So will its like, of which
  // a long queue mostly consists.
  const QueuedJob* stuck_ = nullptr;
  int place_ = 0;
  bool making_way_ = false;
};

}  // namespace

Resources needs_of(const JobSpec& spec, const Resources& capacity) {
  // A TensorBoard must not wait for the very jobs that it is to show.
  const Cpus usual{spec.kind == JobKind::tensorboard ? 0 : Cpus::scale};
  return {spec.cpus.value_or(std::min(usual, Cpus{capacity.cpus.count / spec.nodes})),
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

double share_of(const Resources& needs, Gpus gpus, const Resources& capacity, size_t devices) {
  const auto part = [](int64_t taken, int64_t all) {
    return all > 0 ? static_cast<double>(taken) / static_cast<double>(all) : 0;
  };
  return std::max({part(needs.cpus.count, capacity.cpus.count),
                   part(needs.memory.count, capacity.memory.count),
                   part(gpus.count, static_cast<int64_t>(devices) * Gpus::scale)});
}

bool goes_before(const QueuedJob& a, const QueuedJob& b) {
  return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

Plan schedule(Resources free, std::span<const QueuedJob> queue, std::vector<Slot> slots,
              Circumstances around) {
  return Pass{free, std::move(slots), std::move(around)}.run(queue);
}

}  // namespace sortie
