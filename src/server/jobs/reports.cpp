#include "server/jobs/reports.hpp"

#include <algorithm>

#include "api/late_log.hpp"
#include "base/numbers.hpp"
#include "db/accounts.hpp"
#include "db/job_values.hpp"
#include "server/jobs/late_log.hpp"
#include "server/jobs/node_results.hpp"

namespace sortie {
namespace {

using Step = Lifecycle::Step;

void record_start(Step& step, db::JobRow& job, db::Run& run, const api::Report& report) {
  run.summary.started_at = report.started_at;
  if (!job.status.started_at) job.status.started_at = report.started_at;
  if (job.status.state == State::starting)
    std::erase_if(job.status.notices,
                  [](const std::string& notice) { return !notice.ends_with(api::log_lost); });
  step.note_start(job, run);
  if (job.status.state != State::starting) return step.save(job);
  step.move(job, State::running,
            job.status.preempting
                ? job.status.reason
                : running_reason(job.spec.nodes > 1 ? db::latest_runs(step.transaction(), job.id())
                                                    : std::vector{run}));
}

// Returns whether anything has changed.
bool record_news(JobStatus& status, const api::Report& report) {
  const size_t notices = status.notices.size();
  for (const std::string& notice : report.notices) {
    if (std::ranges::count(status.notices, notice) == 0) status.notices.push_back(notice);
  }
  // That a node waits for the others must not hide what those are doing.
  const bool waits =
      report.waiting && status.state == State::starting &&
      (report.waiting->code != "waiting_for_nodes" || status.reason.code == "starting");
  if (waits) status.reason = *report.waiting;
  return waits || status.notices.size() > notices;
}

// Likewise, of what node 0 says for all.
bool record_progress(Step& step, db::JobRow& job, const api::Report& report) {
  JobStatus& status = job.status;
  LatestMetrics changed;
  for (const auto& [name, value] : report.metrics) {
    const auto old = status.metrics.find(name);
    const bool room = old != status.metrics.end() || status.metrics.size() < most_metric_names;
    if (room && (old == status.metrics.end() || exact_text(old->second) != exact_text(value)))
      status.metrics[name] = changed[name] = value;
  }
  db::save_metrics(step.transaction(), job.id(), changed);
  // One with changes came by a request of its own, which held them.
  const bool has_root =
      report.root && !report.root->changes &&
      (report.root->final || report.root->request > status.root.value_or(SavedRoot{}).request);
  if (has_root) status.root = report.root;

  const bool ready = report.ready && !report.ending && status.state == State::running;
  const bool turned = std::exchange(status.ready, ready) != ready;
  if (turned) status.ready_changed_at = now();
  const bool moved = std::exchange(status.bound_port, report.bound_port) != report.bound_port;
  const bool saved = report.saves_answered > status.saves_answered;
  if (saved)
    std::tie(status.saves_answered, status.save_problem) =
        std::pair{report.saves_answered, report.save_problem};
  return turned || moved || saved || has_root || !changed.empty();
}

// It may be held up on the server, or in the runner's memory.
Delay delay_of_log(const Results& results, std::optional<Code> refusal) {
  if (refusal) return refusal == Code::no_space ? Delay::full_disk : Delay::other;
  if (!results.problem || !results.problem->message.starts_with(api::log_not_saved))
    return Delay::none;
  return results.problem->code == "no_space" ? Delay::full_disk : Delay::other;
}

// The runner dates the start anew if its clock was stepped meanwhile, so the length stays true.
void record_ending(Step& step, db::JobRow& job, db::Run& run, const api::Report& report) {
  if (report.started_at && run.summary.started_at) {
    if (job.status.started_at == run.summary.started_at) job.status.started_at = report.started_at;
    run.summary.started_at = report.started_at;
  }
  run.ending = report.ending;
  step.note_ending(job, run);
}

void record_results(Step& step, db::JobRow& job, db::Run& run, const Results& results) {
  run.results = results;
  // An attempt that never started leaves the results of the one before.
  if (run.summary.started_at) {
    const Results before = job.status.results.value_or(Results{});
    Results& all =
        job.status.results.emplace(job.spec.nodes > 1 || results.problem ? before : results);
    // While the last ones wait on their node, those from before stay in the store.
    all.problem = results.problem;
    if (!results.problem) all.saved_at.reset();
  }
  if (run.summary.reason || awaits_fate(step.board(), job, run)) return step.save(job);
  step.conclude(job, run);
}

}  // namespace

Reason running_reason(std::span<const db::Run> runs) {
  Strings hosts;
  for (const db::Run& each : runs) {
    if (std::ranges::count(hosts, printable(each.summary.host)) == 0)
      hosts.push_back(printable(each.summary.host));
  }
  return {"running", "it runs on " + join_some(hosts, 4), ""};
}

bool record_report(const JobContext& jobs, const Claim& claim, const api::Report& report,
                   std::optional<Code> log_refusal) {
  if (report.results && !report.ending)
    throw Error{Code::invalid, "results came before the ending"};
  const bool complete = !log_refusal && report.results && !report.results->problem;
  jobs.lifecycle.step([&](Step& step) {
    db::Run run = open_run(step, claim);
    if (run.claim != claim.id) throw not_yours(claim, "belongs to another runner");
    db::JobRow job = db::get_job(step.transaction(), run.job);
    if (job.spec.nodes == 1 && report.results && report.results->id &&
        report.results->id != job.status.results.value_or(Results{}).id) {
      throw Error{Code::invalid, "these results were not saved"};
    }
    if (report.started_at && !run.summary.started_at) record_start(step, job, run, report);
    const bool was_ready = job.status.ready;
    const bool met = report.meeting && std::exchange(run.meeting, report.meeting) != report.meeting,
               told = record_news(job.status, report);
    if ((run.node == 0 && record_progress(step, job, report)) || told || met) step.save(job);
    if (job.spec.is_tool() && job.status.ready && !was_ready) {
      jobs.gauges.note_use(run.job);
      step.note_start(job, run);
    }
    if (report.ending && !run.ending) record_ending(step, job, run, report);
    if (report.cache_size)
      db::save_cache_size(step.transaction(), job.owner.user, *report.cache_size);
    if (const auto& results = report.results) {
      set_late_log(job.status, run.node, delay_of_log(*results, log_refusal));
      record_results(step, job, run, *results);
    }
    if (complete && !awaits_fate(step.board(), job, run)) {
      run.secret.reset();
      if (LiveAttempt* live = step.board().find(run.attempt))
        live->stage = Recorded::Stage::confirmed;
    }
    db::save_run(step.transaction(), run);
  });
  return complete;
}

void record_refusal(const JobContext& jobs, const RunKey& key, const Error& why) {
  jobs.lifecycle.step([&](Step& step) {
    db::JobRow job = db::get_job(step.transaction(), key.job);
    const Reason reason = reason_from(why);
    if (job.status.state != State::starting || job.status.reason.message == reason.message) return;
    job.status.reason = reason;
    step.save(job);
  });
}

void record_saved(const JobContext& jobs, const RunKey& key, const Uploader& uploader,
                  Results results) {
  if (!results.id) throw Error{Code::invalid, "the results have no 'id'"};
  const HeldSnapshot held = jobs.store.hold(uploader.project, *results.id);
  results = {results.id, results.files, {held.tree().size}, results.skipped, std::nullopt, now()};
  if (jobs.database.read(
          [&](db::Session& session) { return db::get_job(session, key.job).spec.nodes; }) > 1)
    return record_share(jobs, key, uploader, results);
  Bytes replaced;
  jobs.lifecycle.step([&](Step& step) {
    db::JobRow job = db::get_job(step.transaction(), open_run(step, {key}).job);
    const Bytes added = jobs.store.finish(step.transaction(), uploader);
    replaced = std::min(added, job.status.results.value_or(Results{}).size);
    job.status.results = results;
    step.save(job);
  });
  jobs.note_garbage(replaced);
}

}  // namespace sortie
