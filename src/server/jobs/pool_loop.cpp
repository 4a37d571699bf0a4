#include "server/jobs/pool_loop.hpp"

#include <poll.h>

#include <algorithm>

#include "core/preflight.hpp"
#include "server/log.hpp"

namespace sortie {
namespace {

using Action = Repair::Action;
using Step = Lifecycle::Step;

// Ends the jobs that would have been refused, had the pool's devices been known when they came.
void check_late(Step& step, const std::string& pool, const Survey& survey) {
  for (const JobId id : db::search_jobs(step.transaction(), {.active = true})) {
    db::JobRow job = db::get_job(step.transaction(), id);
    const bool unchecked = std::ranges::any_of(job.status.warnings, [](const std::string& warning) {
      return warning.starts_with(unchecked_devices);
    });
    if (!unchecked || job.spec.pool != pool || job.status.state != State::queued || job.held)
      continue;
    try {
      job.status.warnings = check_devices(job.spec.gpus, job.spec.image_needs, survey, pool);
      step.save(job);
    } catch (const Error& error) {
      if (error.code() != Code::never_fits) throw;
      step.finish(job,
                  judge(job.spec, {.cause = Cause::not_started, .problem = reason_from(error)}));
    }
  }
}

void give_up(Step& step, AttemptId attempt, const LiveAttempt& live) {
  auto run = db::find_open_run(step.transaction(), attempt, 0);
  if (!run) return step.board().drop(attempt);
  db::JobRow job = db::get_job(step.transaction(), run->job);
  if (live.stage == Recorded::Stage::intended) {
    run->ending = {.cause = Cause::not_started,
                   .at = now(),
                   .problem = live.launch_problem.value_or(
                       Reason{"not_started", "its runner ended before it could begin",
                              "look at server.log in SORTIE_HOME"})};
  }
  if (run->summary.started_at && (!run->results || run->results->problem)) {
    // What was saved before is still good to resume from.
    Results& saved = job.status.results ? *job.status.results : job.status.results.emplace();
    saved.problem.reset();
    job.status.notices.push_back(fmt::format(
        "the results of attempt {} were lost with its runner{}", run->summary.number,
        saved.saved_at ? ", but for those saved at " + to_local_time(*saved.saved_at) : ""));
    step.save(job);
  }
  if (!run->summary.reason) step.conclude(job, *run);
  step.abandon(job, *run);
}

}  // namespace

PoolLoop::PoolLoop(Lifecycle& lifecycle, const ConfiguredPool& pool, const Bell& bell)
    : lifecycle_(lifecycle), name_(pool.config.name), pool_(*pool.pool), bell_(bell) {
  pool_.watch([&bell] { bell.ring(); });
  thread_ = std::jthread{[this] { run(); }};
}

PoolLoop::~PoolLoop() {
  pool_.watch({});
  closing_ = true;
  bell_.ring();
}

void PoolLoop::run() {
  for (Backoff pause{100ms, 5s}; !closing_;) {
    bool settled = true;
    try {
      for (const Task& task : decide()) settled &= closing_ || carry_out(task);
    } catch (const std::exception& failure) {
      log_warning(fmt::format("pool {}: {}", name_, failure.what()));
      settled = false;
    }
    if (settled) pause.reset();
    wait_for(bell_.fd(), POLLIN,
             settled ? std::nullopt : std::optional{Steady::now() + pause.next()});
    bell_.clear();
  }
}

std::vector<PoolLoop::Task> PoolLoop::decide() {
  const std::vector<Observed> found = pool_.list();
  std::vector<Task> tasks;
  lifecycle_.step([&](Step& step) {
    tasks.clear();
    const Survey survey = pool_.survey();
    if (unsure_ && survey.pending.empty() && survey.problems.empty()) {
      check_late(step, name_, survey);
      step.transaction().after_commit([this] { unsure_ = false; });
    }
    step.board().set_survey(name_, survey);
    for (const Repair& repair : reconcile(step.board().recorded(name_), found)) {
      Task task{repair.action, {.attempt = repair.attempt}};
      LiveAttempt* live = step.board().find(repair.attempt);
      if (repair.action == Action::give_up) {
        give_up(step, repair.attempt, LiveAttempt{*live});
        task.action = Action::remove_orphan;
      } else if (repair.action == Action::launch || repair.action == Action::collect) {
        ++live->tries;
        task.launch = {live->job,       repair.attempt,
                       live->token,     repair.action == Action::collect,
                       live->contained, live->host_user};
      }
      tasks.push_back(std::move(task));
    }
  });
  return tasks;
}

bool PoolLoop::carry_out(const Task& task) {
  if (task.action == Action::launch || task.action == Action::collect) return launch(task.launch);
  const AttemptId attempt = task.launch.attempt;
  try {
    pool_.release(attempt);
  } catch (const Error& error) {
    log_warning(fmt::format("attempt {} was not cleared away: {}", attempt.str(), error.what()));
  }
  if (task.action == Action::release)
    lifecycle_.step([&](Step& step) { step.board().drop(attempt); });
  return true;
}

bool PoolLoop::launch(const Launch& launch) {
  if (launch.collect) log_warning(fmt::format("the runner of job {} has died", launch.job.count));
  try {
    pool_.launch(launch);
    return true;
  } catch (const Error& error) {
    log_warning(fmt::format("job {}: {}", launch.job.count, error.what()));
    lifecycle_.step([&](Step& step) {
      LiveAttempt* live = step.board().find(launch.attempt);
      if (live == nullptr) return;
      live->launch_problem = reason_from(error.at("its runner could not be started"));
      // Neither results nor a whole queue are given up because the machine is short of something.
      const bool full = error.code() == Code::no_space;
      if ((launch.collect || full) && live->tries > 0) --live->tries;
      db::JobRow job = db::get_job(step.transaction(), launch.job);
      if (!full || job.status.state != State::starting || job.status.reason.code == "no_space")
        return;
      job.status.reason = reason_from(error.at("it waits for room on a full disk"));
      step.save(job);
    });
    return false;
  }
}

}  // namespace sortie
