#include <algorithm>

#include "db/assets.hpp"
#include "server/images/job_images.hpp"
#include "server/jobs/carry_over.hpp"
#include "server/jobs/channel.hpp"
#include "server/jobs/log_feed.hpp"
#include "server/jobs/log_format.hpp"
#include "server/jobs/reports.hpp"
#include "server/jobs/routes.hpp"
#include "server/objects/routes.hpp"
#include "server/operation.hpp"

namespace sortie {
namespace {

// Nothing if the job has left none.
std::optional<SnapshotReader> results_of(const JobContext& jobs, JobId id) {
  const db::JobRow job =
      jobs.database.read([&](db::Session& session) { return db::get_job(session, id); });
  const auto snapshot = saved_results(id, job.status);
  if (!snapshot) return std::nullopt;
  return jobs.store.reader(job.owner.project, *snapshot);
}

Error no_results(JobId id) {
  return {Code::not_found, fmt::format("job {} left no results", id.count)};
}

http::Reply list_results(const JobContext& jobs, const Call& call) {
  auto reader = results_of(jobs, call.job());
  if (reader) return json_reply(list_snapshot(std::move(*reader), call));
  if (!call.text("path").value_or("").empty()) throw no_results(call.job());
  return json_reply(api::FilePage{});
}

http::Reply download_result(const JobContext& jobs, const Call& call) {
  auto reader = results_of(jobs, call.job());
  if (!reader) throw no_results(call.job());
  return download_file(std::move(*reader), call);
}

http::Reply archive_results(const JobContext& jobs, const Call& call) {
  auto reader = results_of(jobs, call.job());
  if (!reader) throw no_results(call.job());
  return download_archive(std::move(*reader), call, fmt::format("sortie-{}", call.job().count));
}

http::Reply carry(const JobContext& jobs, const Call& call) {
  return operation_reply(
      [&jobs, id = call.job()](const Tell& tell) { return carry_over(jobs, id, tell); });
}

bool is_layer(db::Session& session, const db::JobRow& job, const Digest& wanted) {
  // The image with its setup has the layers of the one without.
  const auto row = image_of_job(session, job, true);
  return row && std::ranges::any_of(row->image.layers, [&](const ImageLayer& layer) {
           return layer.changes == wanted || layer.root == wanted;
         });
}

// A hash is not a permission: the snapshot has to be this job's.
http::Reply read(const JobContext& jobs, const Call& call) {
  const Digest wanted = Digest::parse(call.parameters.at("snapshot"));
  const ConfiguredPool* pool = nullptr;
  const ProjectId project = jobs.database.read([&](db::Session& session) {
    const db::JobRow job = db::get_job(session, call.job());
    pool = jobs.find_pool(job.spec.pool);
    const auto is_it = [&](const Input& input) { return input.snapshot == wanted; };
    const bool input = std::ranges::any_of(job.spec.datasets, is_it) ||
                       std::ranges::any_of(job.spec.models, is_it);
    if (job.spec.code != wanted && job.spec.resume != wanted &&
        job.status.results.value_or(Results{}).id != wanted && !input &&
        !is_layer(session, job, wanted)) {
      throw Error{Code::not_found, fmt::format("job {} has no such snapshot", job.id().count)};
    }
    return (input ? db::project_of_input(session, job.id(), wanted) : std::nullopt)
        .value_or(job.owner.project);
  });
  // The way from a cloud to the server may be a laptop's.
  const bool direct = call.caller.runner && pool != nullptr && pool->config.is_cloud() &&
                      jobs.store.blobs().has_urls();
  return read_snapshot(jobs.store.reader(project, wanted), call,
                       direct ? std::optional{DirectAccess{
                                    jobs.store, project,
                                    pool->config.type == "aliyun" ? pool->config.cloud.region : ""}}
                              : std::nullopt);
}

// As in all that a runner sends, members of a later release are passed over.
http::Reply save(const JobContext& jobs, const Call& call) {
  record_saved(jobs, call.caller.runner.value(), uploader_of(call).value(),
               from_json<Results>(call.body));
  return {204};
}

http::Reply channel(const JobContext& jobs, const Call& call) {
  if (call.head.field("upgrade") != api::runner_protocol) {
    const Error refusal =
        Error{Code::unsupported,
              fmt::format("the server needs 'Upgrade: {}' of a runner, and got {}",
                          api::runner_protocol, quote(call.head.field("upgrade")))}
            .hint(
                "restart the server if Sortie was upgraded, and use no proxy that drops the field");
    record_refusal(jobs, call.caller.runner.value(), refusal);
    throw Error{refusal};
  }
  const Claim claim{call.caller.runner.value(), call.text("claim").value_or(""),
                    call.text("host").value_or(""), call.flag("collect").value_or(false),
                    call.flag("early").value_or(false)};
  if (claim.id.empty()) throw Error{Code::invalid, "the parameter 'claim' is missing"};
  return {.status = 101,
          .fields = {{"Connection", "Upgrade"}, {"Upgrade", std::string{api::runner_protocol}}},
          .feed = open_channel(jobs, claim)};
}

}  // namespace

void add_output_routes(Routes& routes, const JobContext& jobs) {
  const auto add = route_adder(routes, jobs);
  add(log_reply,
      {.method = "GET",
       .path = "/jobs/{job}/logs",
       .name = "getLog",
       .summary = "A job's log, through all its attempts",
       .parameters = log_parameters(),
       .gives = {{log_text_type}, json_of<api::LogEntry>(log_json_type), {api::frames_type}}});
  add(list_results, {.method = "GET",
                     .path = "/jobs/{job}/results",
                     .name = "listResults",
                     .summary = "List one folder of a job's results",
                     .parameters = listing_parameters(),
                     .gives = {json_of<api::FilePage>()}});
  add(download_result, {.method = "GET",
                        .path = "/jobs/{job}/results/file",
                        .name = "downloadResult",
                        .summary = "One file of a job's results",
                        .parameters = download_parameters(),
                        .statuses = {200, 206},
                        .gives = {{"application/octet-stream"}}});
  add(archive_results, {.method = "GET",
                        .path = "/jobs/{job}/results/archive",
                        .name = "archiveResults",
                        .summary = "A folder of a job's results, as a zip file",
                        .parameters = {folder_parameter},
                        .gives = {{zip_type}}});
  add(carry, {.method = "POST",
              .path = "/jobs/{job}/carry-over",
              .name = "carryOver",
              .summary = "A job's present files and software, for a new job to go on with",
              .gives = {events_of<api::CarriedOver>()}});
  add(read,
      {.method = "POST",
       .path = "/jobs/{job}/snapshots/{snapshot}/read",
       .name = "readJobSnapshot",
       .summary = "The objects of files and folders in a job's code, image, inputs or results",
       .access = Access::both,
       .takes = json_of<api::SnapshotRead>(),
       .gives = {{api::frames_type}}});
  add(save, {.method = "PUT",
             .path = "/runner/results",
             .name = "saveResults",
             .summary = "Make an uploaded snapshot the job's results so far",
             .access = Access::runner,
             .takes = json_of<Results>(),
             .statuses = {204}});
  add(channel,
      {.method = "GET",
       .path = "/runner/channel",
       .name = "openRunnerChannel",
       .summary = "Claim a node of an attempt, and upgrade to its control channel",
       .access = Access::runner,
       .parameters = {{"claim", "string", "The runner's own id"},
                      {"host", "string", "Its machine's name"},
                      {"collect", "boolean", "It only saves what a dead runner left"},
                      {"early", "boolean",
                       "The job may come before the claim holds, as the first orders say"}},
       .statuses = {101}});
}

}  // namespace sortie
