#include "server/jobs/claims.hpp"

#include <algorithm>

#include "base/enums.hpp"
#include "db/accounts.hpp"
#include "db/assets.hpp"
#include "db/projects.hpp"
#include "devices/visibility.hpp"
#include "server/images/job_images.hpp"
#include "server/jobs/isolation.hpp"
#include "server/jobs/late_log.hpp"

namespace sortie {
namespace {

using Step = Lifecycle::Step;

void take_over(Step& step, db::Run& run, const Claim& claim) {
  LiveAttempt* live = step.board().find(run.attempt);
  // On an engine the node itself starts one.
  const bool collector_due = live != nullptr && live->stage == Recorded::Stage::claimed &&
                             (live->tries > 0 || step.board().is_engine(live->pool));
  if (live == nullptr || (claim.collect ? !collector_due : !run.claim.empty())) {
    throw not_yours(claim, "belongs to another runner");
  }
  if (!claim.collect) {
    live->stage = Recorded::Stage::claimed;
    live->tries = 0;
    run.summary.host = claim.host;
  }
  run.claim = claim.id;
  db::save_run(step.transaction(), run);
}

// What was linked from a public project may have become private while the job waited.
void check_inputs(db::Session& session, JobId id, api::Assignment& job) {
  if (db::get_user(session, job.owner.user).admin) return;
  for (const AssetKind kind : asset_kinds) {
    for (const Input& input : job.spec.inputs(kind)) {
      const auto source =
          input.snapshot ? db::project_of_input(session, id, *input.snapshot) : std::nullopt;
      if (source && *source != job.owner.project && !db::role_in(session, *source, job.owner.user))
        throw Error{Code::forbidden,
                    fmt::format("the {} {} is no longer public", name_of(kind), input.name)};
    }
  }
}

// A pod is its job's container, and has the image and the absolute mounts already.
void fit_to_engine(const ConfiguredPool& pool, api::Assignment& job) {
  if (const CloudSettings& cloud = pool.config.cloud; job.image && !cloud.shared.empty())
    job.spec.mounts.push_back({cloud.shared_path, cloud.shared_path, true});
  if (pool.config.type != "kubernetes") return;
  job.image.reset();
  job.spec.image.reset();
  job.spec.shm.reset();
  std::erase_if(job.spec.mounts, [](const Mount& each) { return each.target.starts_with('/'); });
}

// With what may have changed while the job waited.
void complete_assignment(db::Session& session, const JobContext& jobs, JobId id,
                         api::Assignment& job) {
  try {
    if (!job.spec.layout.empty()) job.project = db::get_project(session, job.owner.project).name;
    if (jobs.team.on) check_inputs(session, id, job);
    const ConfiguredPool* pool = jobs.find_pool(job.spec.pool);
    if (pool != nullptr) fit_to_engine(*pool, job);
    job.shares_network = job.spec.nodes > 1;
    if (jobs.team.on && (pool == nullptr || pool->config.confines()))
      confine_paths(
          job.confinement.emplace(confinement_of(jobs.team, db::get_user(session, job.owner.user))),
          job.spec);
    if (job.spec.image && !job.image) throw Error{Code::not_found, "its image was removed"};
    const bool may_read = job.spec.secrets.empty() || db::get_user(session, job.owner.user).admin ||
                          db::role_in(session, job.owner.project, job.owner.user) >= Role::member;
    if (!may_read)
      throw Error{Code::forbidden,
                  "its user is no longer a member of the project whose secrets it names"};
    for (const std::string& name : job.spec.secrets) {
      const auto sealed = db::sealed_secret(session, job.owner.project, name);
      if (!sealed)
        throw Error{Code::not_found, fmt::format("the secret {} was removed", name)}.hint(
            "set it again");
      job.secrets[name] = jobs.vault.open(job.owner.project, name, *sealed);
    }
  } catch (const Error& error) {
    job.problem = reason_from(error);
  }
}

api::Assignment assignment_of(db::Session& session, const JobContext& jobs, db::JobRow job,
                              const db::Run& run) {
  const auto resume =
      job.status.results && job.status.results->id ? job.status.results->id : job.spec.resume;
  const auto image = image_of_job(session, job, false);
  api::Assignment assignment{
      .attempt = run.summary.number,
      .owner = job.owner,
      .spec = std::move(job.spec),
      .inherited = db::inherited_by(session, run.job),
      .resume = resume,
      .started_at = run.summary.started_at,
      .log_size = jobs.limits.log_size,
      .image = image ? std::optional<ImageContent>{image->image} : std::nullopt,
      .devices = run.summary.devices};
  complete_assignment(session, jobs, run.job, assignment);
  assignment.port_token = port_token(assignment.spec, run);
  return assignment;
}

void add_pool_settings(const JobContext& jobs, api::Assignment& job) {
  const ConfiguredPool* pool = jobs.find_pool(job.spec.pool);
  if (pool == nullptr) return;
  for (const auto& entry : pool->config.env) {
    if (std::ranges::count(job.inherited.passed, entry.first) == 0) job.spec.env.insert(entry);
  }
  job.cache_size = pool->pool->cache_size();
  job.machine = pool->config.machine;
  job.hiding = hiding_variables(pool->pool->survey());
}

}  // namespace

Error not_yours(const Claim& claim, std::string_view why) {
  return {Code::conflict, fmt::format("this attempt of job {} {}", claim.key.job.count, why)};
}

db::Run open_run(Step& step, const Claim& claim) {
  auto run = db::find_open_run(step.transaction(), claim.key.attempt, claim.key.node);
  if (!run) throw not_yours(claim, "is over");
  return std::move(*run);
}

Claimed claim_run(const JobContext& jobs, const Claim& claim) {
  Claimed claimed;
  jobs.lifecycle.step([&](Step& step) {
    db::Run run = open_run(step, claim);
    db::JobRow job = db::get_job(step.transaction(), run.job);
    if (run.claim != claim.id) {
      take_over(step, run, claim);
      if (doubt_late_log(job.status, run.node)) step.save(job);
    }
    if (std::exchange(job.status.in_engine_queue, false)) {
      job.status.reason = {"starting", "its files are being laid out", ""};
      step.save(job);
    }
    claimed.assignment = assignment_of(step.transaction(), jobs, std::move(job), run);
    claimed.run = std::move(run);
  });
  add_pool_settings(jobs, claimed.assignment);
  return claimed;
}

std::optional<Claimed> foresee_claim(const JobContext& jobs, const Claim& claim) {
  if (!claim.early || claim.collect || jobs.team.on) return std::nullopt;
  auto claimed = jobs.database.read([&](db::Session& session) -> std::optional<Claimed> {
    const auto run = db::find_open_run(session, claim.key.attempt, claim.key.node);
    if (!run || !run->claim.empty() || run->summary.number > 1) return std::nullopt;
    db::JobRow job = db::get_job(session, run->job);
    const ConfiguredPool* pool = jobs.find_pool(job.spec.pool);
    if (pool == nullptr || pool->pool->is_engine() || job.spec.image) return std::nullopt;
    return Claimed{*run, assignment_of(session, jobs, std::move(job), *run), true};
  });
  if (claimed) add_pool_settings(jobs, claimed->assignment);
  return claimed;
}

void record_claim(const JobContext& jobs, const Claim& claim) {
  jobs.lifecycle.step([&](Step& step) {
    db::Run run = open_run(step, claim);
    if (run.claim != claim.id) take_over(step, run, claim);
  });
}

}  // namespace sortie
