#include "server/jobs/lifecycle.hpp"

#include <deque>

#include "base/enums.hpp"

namespace sortie {

std::string runner_token(const db::Run& run) {
  return fmt::format("{}.{}.{}", run.attempt.str(), run.node, run.secret.value_or(""));
}

std::optional<db::Run> run_of_token(db::Session& session, std::string_view token) {
  const auto parts = split(token, '.');
  const auto node = parts.size() == 3 ? to_integer(parts[1]) : std::nullopt;
  if (!node || !AttemptId::valid(parts[0])) return std::nullopt;
  auto run = db::find_open_run(session, AttemptId::parse(parts[0]), static_cast<int>(*node));
  return run && same_secret(runner_token(*run), token) ? run : std::nullopt;
}

void Lifecycle::step(const std::function<void(Step&)>& work) {
  database_.write([&](db::Transaction& transaction) {
    Step step{*this, transaction};
    if (!board_current_) step.load();
    work(step);
    if (!step.uses_board_) return;
    for (auto& [id, devices] : board_.take_starts()) step.start(id, std::move(devices));
  });
}

Board& Lifecycle::Step::board() {
  if (!std::exchange(uses_board_, true)) {
    transaction_.on_rollback([&lifecycle = lifecycle_] { lifecycle.board_current_ = false; });
  }
  return lifecycle_.board_;
}

void Lifecycle::Step::add_live(const db::JobRow& job, const db::Run& run) {
  const JobSpec& spec = job.spec;
  board().add(run.attempt,
              {.job = run.job,
               .pool = spec.pool,
               .holds = run.ending ? std::nullopt : std::optional{board().needs(spec)},
               .token = runner_token(run),
               .stage = run.claim.empty() ? Recorded::Stage::intended : Recorded::Stage::claimed,
               .contained = spec.image.has_value(),
               .devices = run.summary.devices,
               .share = std::min(spec.gpu_count(), one_gpu)});
  poke(spec.pool);
}

void Lifecycle::Step::load() {
  board().clear();
  for (const db::Run& run : db::open_runs(transaction_)) {
    const db::JobRow job = db::get_job(transaction_, run.job);
    if (!job.held) add_live(job, run);
  }
  const std::vector<JobId> active = db::search_jobs(transaction_, {.active = true});
  for (auto id = active.rbegin(); id != active.rend(); ++id) {
    const db::JobRow job = db::get_job(transaction_, *id);
    if (job.status.state == State::queued && !job.held) enqueue(job);
  }
  lifecycle_.board_current_ = true;
}

void Lifecycle::Step::announce(JobId job) {
  transaction_.after_commit(
      [&changes = lifecycle_.changes_, job] { changes.announce(job, Changes::Topic::state); });
}

void Lifecycle::Step::poke(const std::string& pool) {
  transaction_.after_commit([&poke = lifecycle_.poke_, pool] { poke(pool); });
}

void Lifecycle::Step::save(const db::JobRow& job) {
  db::save_status(transaction_, job.id(), job.status);
  announce(job.id());
}

void Lifecycle::Step::move(db::JobRow& job, State state, Reason reason) {
  if (!may_become(job.status.state, state)) {
    throw Error{Code::internal, fmt::format("job {} cannot go from {} to {}", job.id().count,
                                            name_of(job.status.state), name_of(state))};
  }
  job.status.state = state;
  job.status.reason = std::move(reason);
  save(job);
}

void Lifecycle::Step::enqueue(const db::JobRow& job) {
  // One that has ended has succeeded: otherwise this job would have ended with it.
  std::set<JobId> unmet;
  for (const JobId id : job.spec.after) {
    const auto other = db::find_job(transaction_, id);
    if (other && !is_final(other->status.state)) unmet.insert(id);
  }
  board().enqueue(job.id(), job.spec, std::move(unmet));
}

void Lifecycle::Step::start(JobId id, std::vector<Device> devices) {
  db::JobRow job = db::get_job(transaction_, id);
  const db::Run run{.job = id,
                    .attempt = AttemptId::make(),
                    .secret = random_hex(16),
                    .summary = {.number = ++job.status.attempts, .devices = std::move(devices)}};
  job.status.root.reset();
  job.status.root_requests = 0;
  db::save_run(transaction_, run);
  add_live(job, run);
  move(job, State::starting, {"starting", "its files are being laid out", ""});
}

void Lifecycle::Step::end(db::JobRow& job, const Verdict& verdict) {
  board().dequeue(job.id());
  job.status.exit_status = verdict.exit_status;
  if (!job.status.finished_at) job.status.finished_at = now();
  move(job, verdict.state, verdict.reason);
}

void Lifecycle::Step::finish(db::JobRow& job, const Verdict& verdict) {
  end(job, verdict);
  // Without recursion, since a chain of jobs may be long.
  for (std::deque ended{std::pair{job.id(), verdict.state}}; !ended.empty(); ended.pop_front()) {
    const auto [id, state] = ended.front();
    for (const JobId waiting : board().settle(id)) {
      if (state == State::succeeded) {
        announce(waiting);
        continue;
      }
      db::JobRow dependent = db::get_job(transaction_, waiting);
      end(dependent, failed_dependency(id, state));
      ended.emplace_back(waiting, State::failed);
    }
  }
}

void Lifecycle::Step::conclude(db::JobRow& job, db::Run& run) {
  Ending& ending =
      run.ending ? *run.ending : run.ending.emplace(Ending{Cause::lost, {}, {}, now()});
  const Verdict verdict = judge(job.spec, ending);
  ending.last_output.clear();
  ending.cut_off.clear();
  ending.open_at_stop.clear();
  run.summary.finished_at = ending.at;
  run.summary.exit_code = ending.exit_code;
  run.summary.signal = ending.signal;
  run.summary.reason = verdict.reason;
  board().free_resources(run.attempt);
  if (deserves_retry(job.spec, job.status, verdict)) {
    move(job, State::queued, {"queued", "it waits in the queue to be retried", ""});
    return enqueue(job);
  }
  job.status.exit_code = ending.exit_code;
  job.status.signal = ending.signal;
  job.status.finished_at = ending.at;
  finish(job, verdict);
}

void Lifecycle::Step::abandon(const db::JobRow& job, db::Run& run) {
  run.secret.reset();
  db::save_run(transaction_, run);
  board().drop(run.attempt);
  poke(job.spec.pool);
}

}  // namespace sortie
