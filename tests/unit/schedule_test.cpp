#include "core/schedule.hpp"

#include <algorithm>
#include <set>

#include "core/reconcile.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

// What a pool does next: which jobs start, and what is launched or cleared away.
namespace sortie::test {
namespace {

using For = Wait::For;

Resources room(int64_t cpus, int64_t gibibytes) { return {{cpus * 1000}, {gibibytes * GiB}}; }

struct Round {
  Resources free;
  std::vector<QueuedJob> queue;
  Plan plan;

  const QueuedJob& job(JobId id) const { return *std::ranges::find(queue, id, &QueuedJob::id); }
};

// Less than nothing is free after a pool was made smaller.
Round pick_round() {
  Round round{room(pick(-1, 12), pick(-1, 12))};
  for (int64_t id = pick(0, 12); id > 0; --id) {
    QueuedJob job{{id}, static_cast<int>(pick(-1, 1)), room(pick(1, 4), pick(0, 4))};
    if (one_in(6)) job.after = JobId{pick(50, 60)};
    job.held = one_in(6);
    round.queue.push_back(job);
  }
  std::sort(round.queue.begin(), round.queue.end(), goes_before);
  round.plan = schedule(round.free, round.queue);
  return round;
}

TEST(Scheduling, NeverStartsMoreThanIsFree) {
  for_all(300, [] {
    const Round round = pick_round();
    Resources left = round.free;
    for (const JobId id : round.plan.start) {
      left = left - round.job(id).needs;
      EXPECT_GE(left.cpus.count, 0);
      EXPECT_GE(left.memory.count, 0);
    }
    EXPECT_TRUE(round.plan.free.cpus == left.cpus && round.plan.free.memory == left.memory);
  });
}

TEST(Scheduling, StartsReadyJobsInOrderUntilOneDoesNotFit) {
  for_all(300, [] {
    const Round round = pick_round();
    std::vector<JobId> ready;
    for (const QueuedJob& job : round.queue) {
      if (!job.after && !job.held) ready.push_back(job.id);
    }
    const std::vector<JobId>& started = round.plan.start;
    ASSERT_LE(started.size(), ready.size());
    EXPECT_TRUE(std::equal(started.begin(), started.end(), ready.begin()));
    if (started.size() == ready.size()) return;
    EXPECT_FALSE(round.job(ready[started.size()]).needs.fits_in(round.plan.free));
  });
}

TEST(Scheduling, GivesEveryOtherJobATrueReason) {
  for_all(300, [] {
    const Round round = pick_round();
    const Plan& plan = round.plan;
    std::set<JobId> decided{plan.start.begin(), plan.start.end()};
    int ready = 0;
    for (const Wait& wait : plan.waiting) {
      EXPECT_TRUE(decided.insert(wait.job).second);
      const QueuedJob& job = round.job(wait.job);
      const bool cpus = job.needs.cpus > plan.free.cpus;
      const bool memory = job.needs.memory > plan.free.memory;
      const std::map<std::string, bool> holds{{"waiting_for_job", job.after == wait.other},
                                              {"waiting_to_retry", job.held},
                                              {"waiting_for_cpus", cpus},
                                              {"waiting_for_memory", memory},
                                              {"waiting_for_turn", !cpus && !memory && ready > 0}};
      const Reason reason = explain(wait, plan.free);
      EXPECT_TRUE(holds.at(reason.code)) << reason.message;
      EXPECT_FALSE(reason.message.empty() || contains(reason.message, "-")) << reason.message;
      EXPECT_EQ(wait.place, job.after || job.held ? 0 : ++ready);
    }
    EXPECT_EQ(decided.size(), round.queue.size());
  });
}

TEST(Scheduling, GoesByPriorityAndThenByAge) {
  EXPECT_TRUE(goes_before({{9}, 1}, {{2}, 0}));
  EXPECT_TRUE(goes_before({{2}, 0}, {{9}, 0}));
  EXPECT_FALSE(goes_before({{2}, -1}, {{9}, 0}));
  EXPECT_FALSE(goes_before({{2}, 0}, {{2}, 0}));
}

TEST(Scheduling, TellsASmallJobWhichLargeOneItWaitsBehind) {
  const std::vector<QueuedJob> queue{{{4}, 0, room(8, 0)}, {{5}, 0, room(1, 0)}};
  const Plan plan = schedule(room(2, 0), queue);
  ASSERT_EQ(plan.waiting.size(), 2U);
  EXPECT_EQ(explain(plan.waiting[0], plan.free).message,
            "it needs 8 CPUs, and the pool has 2 CPUs free; it is next in the queue");
  const Reason behind = explain(plan.waiting[1], plan.free);
  EXPECT_CONTAINS(behind.message, "job 4 goes first");
  EXPECT_CONTAINS(behind.hint, "sortie update 5 --priority");
}

TEST(Scheduling, CountsThePlacesOfLikeJobsAndStillSeesTheOneThatDiffers) {
  std::vector<QueuedJob> queue;
  for (int64_t id = 1; id <= 6; ++id) queue.push_back({{id}, 0, room(8, 0)});
  queue[3].held = true;
  queue[5].needs = room(1, 0);
  queue[5].length = 1min;
  const Plan plan = schedule(room(2, 0), queue);
  std::vector<std::pair<int64_t, int>> places;
  places.reserve(plan.waiting.size());
  for (const Wait& wait : plan.waiting) places.emplace_back(wait.job.count, wait.place);
  EXPECT_EQ(places, (decltype(places){{1, 1}, {2, 2}, {3, 3}, {4, 0}, {5, 4}}));
  EXPECT_EQ(plan.start, std::vector{JobId{6}});
}

TEST(Scheduling, RefusesOnlyWhatCanNeverFit) {
  EXPECT_NO_THROW(check_fits(room(4, 8), room(4, 8), "local"));
  EXPECT_REFUSAL(check_fits(room(5, 8), room(4, 8), "local"), never_fits, "lower --cpus");
  EXPECT_REFUSAL(check_fits(room(4, 9), room(4, 8), "local"), never_fits, "has 8 GiB in all");
}

TEST(Scheduling, ReservesOneCpuByDefaultOrAllOfASmallerPool) {
  EXPECT_EQ(needs_of({}, room(4, 8)).cpus.count, 1000);
  EXPECT_EQ(needs_of({}, room(4, 8)).memory.count, 0);
  EXPECT_EQ(needs_of({}, {Cpus{500}, {}}).cpus.count, 500);
}

using Action = Repair::Action;
using Stage = Recorded::Stage;
enum class Found : uint8_t { nothing, files, runner };

struct Situation {
  std::optional<Stage> stage;
  int tries;
  Found found;
  std::optional<Action> repair;
};

const std::vector<Situation> situations{
    {Stage::intended, 0, Found::nothing, Action::launch},
    {Stage::intended, most_runner_tries - 1, Found::files, Action::launch},
    {Stage::intended, most_runner_tries, Found::files, Action::give_up},
    {Stage::intended, most_runner_tries, Found::runner, std::nullopt},
    // Its command may have run, so it is never launched again.
    {Stage::claimed, 0, Found::nothing, Action::give_up},
    {Stage::claimed, 0, Found::files, Action::collect},
    {Stage::claimed, most_runner_tries, Found::files, Action::give_up},
    {Stage::claimed, 0, Found::runner, std::nullopt},
    {Stage::confirmed, 0, Found::nothing, Action::release},
    {Stage::confirmed, most_runner_tries, Found::files, Action::release},
    {Stage::confirmed, 0, Found::runner, std::nullopt},
    {std::nullopt, 0, Found::files, Action::remove_orphan},
    {std::nullopt, 0, Found::runner, Action::remove_orphan}};

TEST(Reconciling, RepairsEachAttemptByItsOwnSituationAndClearsBeforeItLaunches) {
  for_all(300, [] {
    std::vector<Recorded> recorded;
    std::vector<Observed> found;
    std::vector<Repair> expected;
    std::string story = "situations";
    for (int64_t i = 0, count = pick(0, 8); i < count; ++i) {
      const size_t chosen = pick_below(situations.size());
      const Situation& each = situations[chosen];
      const AttemptId id = AttemptId::parse(fmt::format("{:016}", i));
      if (each.stage) recorded.push_back({id, *each.stage, each.tries});
      if (each.found != Found::nothing)
        found.insert(found.begin(), {id, each.found == Found::runner});
      if (each.repair) expected.push_back({*each.repair, id});
      story += fmt::format(" {}", chosen);
    }
    std::sort(expected.begin(), expected.end());
    EXPECT_TRUE(reconcile(recorded, found) == expected) << story;
  });
}

}  // namespace
}  // namespace sortie::test
