#include <algorithm>
#include <map>
#include <tuple>

#include "core/schedule.hpp"
#include "core/sizing.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

constexpr Resources capacity{{8000}, {8 * GiB}};
constexpr size_t device_count = 4;

struct Submitted {
  QueuedJob job;
  Duration arrives, takes;
};

// A pool, from one event to the next.
class Simulation {
 public:
  explicit Simulation(bool preempts) : preempts_(preempts) {}

  // Returns when each job last started.
  std::map<JobId, Duration> run(std::vector<Submitted> coming) {
    for (const Submitted& each : coming) all_[each.job.id] = each;
    for (; !coming.empty() || !running_.empty() || !queue_.empty(); time_ += 1min) {
      std::erase_if(running_, [&](const RunningJob& job) {
        if (job.leaving) queue_.push_back(all_.at(job.id).job);
        return job.leaving || started_.at(job.id) + all_.at(job.id).takes <= time_;
      });
      std::erase_if(coming, [&](const Submitted& each) {
        if (each.arrives <= time_) queue_.push_back(each.job);
        return each.arrives <= time_;
      });
      pass();
      if (running_.empty() && !queue_.empty()) {
        ADD_FAILURE() << "the pool is empty, and job " << queue_.front().id.count << " waits";
        break;
      }
    }
    return started_;
  }

 private:
  void pass() {
    Resources free = capacity;
    std::vector<Slot> slots(device_count, Slot{{.vendor = "nvidia"}});
    for (const RunningJob& job : running_) {
      free = free - job.holds;
      for (size_t i = 0; i < device_count; ++i)
        slots[i].used += job.devices[i] ? job.share : Gpus{};
    }
    EXPECT_TRUE(Resources{}.fits_in(free));
    for (const Slot& slot : slots) EXPECT_LE(slot.used.count, one_gpu.count);
    std::ranges::sort(queue_, goes_before);
    const Plan plan = schedule(free, queue_, slots,
                               {.now = TimePoint{time_},
                                .capacity = capacity,
                                .running = running_,
                                .fair = true,
                                .preempts = preempts_});
    EXPECT_EQ(plan.start.size() + plan.waiting.size(), queue_.size());
    for (const JobId id : plan.start) {
      const QueuedJob& job = all_.at(id).job;
      running_.push_back(
          {id, job.priority, job.needs,
           plan.devices.contains(id) ? plan.devices.at(id) : DeviceSet{},
           std::min(job.gpus, one_gpu),
           job.length ? std::optional{TimePoint{time_ + *job.length}} : std::nullopt});
      started_[id] = time_;
      std::erase_if(queue_, [&](const QueuedJob& each) { return each.id == id; });
    }
    for (const auto& [victim, winner] : plan.preempt) {
      EXPECT_LT(all_.at(victim).job.priority, all_.at(winner).job.priority);
      std::ranges::find(running_, victim, &RunningJob::id)->leaving = true;
    }
  }

  bool preempts_;
  Duration time_{};
  std::map<JobId, Submitted> all_;
  std::vector<QueuedJob> queue_;
  std::vector<RunningJob> running_;
  std::map<JobId, Duration> started_;
};

Submitted job_of(int64_t id, int64_t cpus, Gpus gpus, Duration arrives, Duration takes,
                 int64_t user = 1) {
  return {{.id = {id},
           .needs = {{cpus * 1000}},
           .gpus = gpus,
           .eligible = 0b1111,
           .owner = {{user}, {user}},
           .length = takes},
          arrives,
          takes};
}

TEST(FairQueue, StartsEveryJobInTheEndAndGivesNothingTwice) {
  for_all(200, [] {
    std::vector<Submitted> jobs;
    for (int64_t id = 1, count = pick(1, 25); id <= count; ++id) {
      Submitted& each =
          jobs.emplace_back(job_of(id, pick(1, 8), {one_in(4) ? 500 : 1000 * pick(0, 4)},
                                   1min * pick(0, 20), 1min * pick(1, 10), pick(1, 4)));
      each.job.priority = static_cast<int>(pick(-1, 1));
      if (one_in(3)) each.job.length.reset();
    }
    EXPECT_EQ(Simulation{one_in(2)}.run(jobs).size(), jobs.size());
  });
}

TEST(FairQueue, ShortJobsFillTheGapWithoutPuttingALargeOneOff) {
  for (const Gpus part : {Gpus{}, one_gpu}) {
    const int64_t cpus = part.count > 0 ? 1 : 2;
    std::vector jobs{job_of(1, cpus, part, 0min, 10min),
                     job_of(2, 4 * cpus, {4 * part.count}, 1min, 5min)};
    for (int64_t id = 3; id < 60; ++id)
      jobs.push_back(job_of(id, cpus, part, 1min * (id - 1), 4min));
    const auto started = Simulation{false}.run(jobs);
    EXPECT_EQ(started.at({3}), 2min);
    EXPECT_EQ(started.at({2}), 10min);
  }
}

TEST(FairQueue, WhoeverHasUsedLeastGoesFirstAndThenUsersTakeTurns) {
  std::vector<QueuedJob> queue;
  for (int64_t id = 1; id <= 6; ++id)
    queue.push_back(job_of(id, 1, {}, {}, 1min, id <= 3 ? 1 : 2).job);
  const Plan plan = schedule(capacity, queue, {},
                             {.capacity = capacity, .users = {{1, {.use = 10}}}, .fair = true});
  EXPECT_EQ(plan.start, (std::vector<JobId>{{4}, {1}, {5}, {2}, {6}, {3}}));
}

TEST(FairQueue, OnlyAsManyGiveWayAsMustAndTheLowestAndNewestFirst) {
  const std::vector<RunningJob> running{
      {{1}, -1, {{2000}}}, {{2}, -1, {{2000}}}, {{3}, 0, {{2000}}}, {{4}, 5, {{2000}}}};
  QueuedJob urgent = job_of(9, 2, {}, {}, 1min).job;
  urgent.priority = 1;
  const auto victims = [&] {
    return schedule({}, {&urgent, 1}, {},
                    {.capacity = capacity, .running = running, .preempts = true})
        .preempt;
  };
  EXPECT_EQ(victims(), (std::vector{std::pair{JobId{2}, JobId{9}}}));
  urgent.needs.cpus = {8000};
  EXPECT_TRUE(victims().empty());
}

TEST(Sizing, AJobGetsTheCheapestFlavorThatCoversItAndNoDearerCard) {
  const PoolSize pool{"local",
                      capacity,
                      {{.vendor = "nvidia", .model = "T4"}, {.vendor = "nvidia", .model = "A100"}}};
  const std::vector<Flavor> flavors{
      {{}, "a100", "local", DeviceRequest{"A100", one_gpu}, {}, {}, {}, {9}},
      {{}, "t4", "local", DeviceRequest{"T4", one_gpu}, {}, {}, {}, {1}}};
  JobSpec any{.gpus = DeviceRequest{"", one_gpu}},
      dear{.flavor = "t4", .gpus = DeviceRequest{"A100", one_gpu}};
  price_job(any, flavors, pool);
  EXPECT_EQ(std::tie(any.flavor, any.gpus->model, any.cpus), std::tuple("t4", "T4", Cpus{4000}));
  EXPECT_REFUSAL(price_job(dear, flavors, pool), invalid, "--gpus");
}

}  // namespace

}  // namespace sortie::test
