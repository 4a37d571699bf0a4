#include "cli/commands/commands.hpp"
#include "cli/draft.hpp"
#include "cli/session.hpp"
#include "cli/submit.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {
namespace {

std::optional<Digest> results_to_resume(const Job& job) {
  if (job.removed) {
    throw Error{Code::not_found, fmt::format("job {} was removed with its results", job.id.count)}
        .hint("leave out --resume");
  }
  auto results = saved_results(job.id, job);
  if (!results) results = job.resume;
  if (!results)
    notice(
        fmt::format("job {} left no results, so this one starts from the beginning", job.id.count));
  if (!is_final(job.state))
    notice(fmt::format("job {} has not ended; this one starts from its latest save", job.id.count));
  return results;
}

int rerun(Session& session, const Arguments& arguments) {
  const Job first = session.client().get<Job>(api::job_path(arguments.job(), "/recipe"));
  JobDraft draft{first, first.here ? JobDraft::Source::here : JobDraft::Source::none,
                 first.here ? first.folder : ""};
  JobSpec& spec = draft.spec;
  spec.rerun_of = first.id;
  spec.after.clear();
  draft.project = first.project;
  spec.redo_setup = false;
  if (arguments.has("--resume")) spec.resume = results_to_resume(first);
  if (arguments.has("--code") || arguments.has("--no-code") || arguments.has("--here") ||
      arguments.has("--git")) {
    spec.code.reset();
    spec.git.reset();
    spec.folder.clear();
    spec.left_out.clear();
  }
  apply_flags(arguments, draft);
  if (!first.repeatable)
    notice(fmt::format("job {} used files in place, which may have changed since", first.id.count));
  api::Submission submission = resolve(session, draft);
  std::erase_if(submission.inherited.environment,
                [&](const auto& each) { return !draft.passed.contains(each.first); });
  return submit_draft(session, arguments, draft, std::move(submission));
}

}  // namespace

Command rerun_command() {
  std::vector<Flag> flags = submit_flags();
  flags.insert(flags.begin(), {"--resume", "", "Start from that job's results, as a retry does"});
  return {
      "rerun",
      "JOB -- ARGV...",
      "Run a job again, just as it was",
      "It gets the same code, datasets, models, parameters and environment, whatever the folder\n"
      "holds now. Flags and a command override them; '--code .' takes the present code.",
      std::move(flags),
      "sortie rerun 12 --param lr=1e-4\nsortie rerun 12 --resume --time 8h",
      rerun,
      status_not_run};
}

}  // namespace sortie::cli
