#include "cli/submit.hpp"

#include <future>

#include "api/experiment_wire.hpp"
#include "api/team_wire.hpp"
#include "api/transfer.hpp"
#include "cli/clouds.hpp"
#include "cli/draft.hpp"
#include "cli/dry_run.hpp"
#include "cli/follow.hpp"
#include "cli/images.hpp"
#include "cli/interrupts.hpp"
#include "cli/job_text.hpp"
#include "cli/keyboard.hpp"
#include "cli/operations.hpp"
#include "cli/pages.hpp"
#include "cli/python_paths.hpp"
#include "cli/results.hpp"
#include "cli/terminal.hpp"
#include "core/command_line.hpp"
#include "snapshot/repository.hpp"

namespace sortie::cli {
namespace {

// Reading more than this takes long enough to ask first whether the job would be accepted.
constexpr Bytes worth_a_check{8 * MiB};

struct Submitted {
  std::vector<JobId> ids;
  std::optional<Job> job;  // unless it is a sweep
};

// For a caller that `follows` them, Ctrl-C stops the jobs from the moment that they may exist.
Submitted submit(Session& session, api::Submission& job, const Grid& grid,
                 std::optional<CodeFolder>& code, bool follows, bool yes,
                 std::optional<StopOnInterrupt>& interrupts) {
  const http::Fields key{{"Idempotency-Key", random_hex(16)}};
  if (code && code->scan().unread > worth_a_check) check_submission(session, job);
  const auto request = [&]() -> Submitted {
    const std::string path = http::with_query(grid.empty() ? "/jobs" : "/sweeps",
                                              {{"lease", code ? code->lease() : ""}});
    if (follows) interrupts.emplace();
    try {
      if (!grid.empty())
        return {session.client()
                    .send<api::Sweep>("POST", path, api::SweepSubmission{job, grid}, key)
                    .jobs};
      const Job made = session.client().send<Job>("POST", path, job, key);
      return {{made.id}, made};
    } catch (const Error&) {
      interrupts.reset();
      throw;
    }
  };
  Submitted submitted = api::with_second_upload([&](bool afresh) {
    if (code) job.code = afresh ? code->upload_afresh() : code->upload();
    try {
      return with_image(session, job, request);
    } catch (const Error& error) {
      if (error.code() != Code::unconfirmed || job.max_cost) throw;
    }
    const api::Placement place = check_submission(session, job);
    job.max_cost =
        agree_to(place.quote.value(), job.nodes, std::ssize(expand_grid(job.params, grid)), yes);
    if (!yes && !place.quote->has_bucket) offer_bucket(session, place.pool);
    return request();
  });
  code.reset();
  const Job first = submitted.job ? *submitted.job : session.job(submitted.ids.front());
  announce_terms(first, submitted.job ? "" : " for each job");
  if (interrupts) interrupts->watch(session, submitted.ids);
  return submitted;
}

void report_end(const Job& job, bool fetching) {
  if (job.state != State::succeeded)
    notice(state_sentence(job), job.reason.code == "exit_code" ? "" : hint_for(job));
  const Results results = job.results.value_or(Results{});
  if (!results.skipped.empty())
    notice("not kept among the results: " + join(results.skipped, ", "));
  if (fetching) return;
  if (results.problem) {
    notice(results.problem->message, results.problem->hint);
  } else if (results.files > 0) {
    notice(fmt::format("job {} left {}; fetch them with: sortie get {}", job.id.count,
                       results_text(results), job.id.count));
  }
}

int conclude(Session& session, const Job& job, const std::optional<std::string>& folder) {
  const int status = job.exit_status.value_or(status_not_run);
  if (job.state == State::failed && job.failed_node > 0 && job.started_at) {
    notice(fmt::format("the last lines of node {}:", *job.failed_node));
    print_log_tail(session, job.id, *job.failed_node);
  }
  await_release(session, job);
  report_end(job, folder.has_value());
  if (!folder) return status;
  try {
    session.set_starting(Session::Starting::whenever_needed);
    fetch_results(session, job, "", *folder);
    notice(
        fmt::format("results in {}: {}", *folder, results_text(job.results.value_or(Results{}))));
    return status;
  } catch (const Error& error) {
    print_error(error.at("the results were not fetched"));
    notice(fmt::format("they are kept; try again with: sortie get {}", job.id.count));
    return status != 0 ? status : status_not_run;
  }
}

int output_for(const Arguments& arguments) {
  return arguments.json() ? STDERR_FILENO : STDOUT_FILENO;
}

Job follow(Session& session, const Job& job, int output, Attachment* input = nullptr) {
  notice(fmt::format("job {} ({}{})", job.id.count, job.name,
                     job.sweep ? ", " + params_text(job.params) : ""));
  try {
    if (job.is_tool()) return wait_for_page(session, job);
    const auto see = [&](const Job& news) {
      if (input != nullptr) input->see(session, news);
      return true;
    };
    return relay_log(session, job.id,
                     {.follow = true, .output = output, .announce_waits = true, .see = see});
  } catch (const OutputClosed&) {
    notice(fmt::format("job {} goes on without this command", job.id.count),
           fmt::format("'sortie stop {}' stops it", job.id.count));
    throw;
  }
}

// Their logs come one after the other, and the results of each go to a folder with its id.
int follow_sweep(Session& session, const Arguments& arguments, const std::vector<JobId>& ids) {
  notice(fmt::format("sweep {}: {}, {} to {}", ids.front().count, counted(std::ssize(ids), "job"),
                     ids.front().count, ids.back().count));
  std::vector<Job> ended;
  int status = 0;
  for (const JobId id : ids) {
    const Job& job = ended.emplace_back(follow(session, session.job(id), output_for(arguments)));
    const auto folder = arguments.value("--output");
    const int own =
        conclude(session, job,
                 folder ? std::optional{join_path(*folder, fmt::format("sortie-{}", id.count))}
                        : std::nullopt);
    if (status == 0) status = own;
  }
  if (arguments.json()) print_json(ended);
  notice(fmt::format("compare them with: sortie ls --filter sweep={} --sort METRIC",
                     ids.front().count));
  return status;
}

void print_submitted(Session& session, const Submitted& submitted, bool json) {
  if (json && submitted.job) return print_json(*submitted.job);
  ListPrinter printer{json};
  for (const JobId id : submitted.ids)
    printer.add(json ? to_json(session.job(id)) : std::to_string(id.count));
  printer.finish();
}

// Git answers while the folder is scanned.
void look_at_code(Session& session, const JobDraft& draft, api::Submission& job,
                  std::optional<CodeFolder>& code) {
  if (draft.source == JobDraft::Source::none) return;
  if (draft.source == JobDraft::Source::git) {
    const auto checkout = follow_operation<api::Checkout>(
        session, "/checkouts", to_json(api::CheckoutRequest{draft.git_ref}));
    for (const std::string& each : checkout.notices) notice(each);
    job.code = checkout.snapshot;
    job.git = checkout.git;
    return;
  }
  std::future<std::optional<GitState>> git;
  if (find_work_tree(job.folder)) git = std::async(std::launch::async, git_state, job.folder);
  if (draft.source == JobDraft::Source::snapshot) {
    code.emplace(session, job).warn();
    job.left_out = code->left_out();
    for (const std::string& each : job.rerun_of || session.remote()
                                       ? Strings{}
                                       : pin_python_imports(job, code->scan().root, session.home()))
      notice(each);
  }
  job.git = git.valid() ? git.get() : std::nullopt;
}

}  // namespace

void announce_terms(const Job& job, std::string_view each) {
  for (const std::string& warning : job.warnings) notice(warning);
  if (job.price)
    notice(fmt::format("{} costs {}{}", job.flavor.empty() ? "it" : "the flavor " + job.flavor,
                       price_text(*job.price, job.time), each));
}

void send_with_code(Session& session, const JobDraft& draft, api::Submission& job,
                    const std::function<void(const std::string&)>& send) {
  std::optional<CodeFolder> code;
  look_at_code(session, draft, job, code);
  api::with_second_upload([&](bool afresh) {
    if (code) job.code = afresh ? code->upload_afresh() : code->upload();
    with_image(session, job, [&] { send(code ? code->lease() : ""); });
  });
}

std::vector<Flag> submit_flags(JobKind kind) {
  std::vector<Flag> flags{
      {"-d,--detach", "",
       kind == JobKind::service ? "Do not wait for it" : "Print the job's id and return"}};
  if (kind == JobKind::batch)
    flags.push_back({"-o,--output", "DIR", "Fetch the results there at the end"});
  for (const Flag& flag : job_flags(kind)) flags.push_back(flag);
  flags.push_back(rent_flag);
  if (kind != JobKind::service) flags.push_back(cost_flag);
  flags.push_back(
      {"--dry-run", "", "Show what would be submitted, and submit nothing; an image is pulled"});
  flags.push_back(
      {"--json", "", "Print the job as JSON; its own output then goes to standard error"});
  return flags;
}

int submit_draft(Session& session, const Arguments& arguments, const JobDraft& draft,
                 api::Submission submission) {
  const bool detach = arguments.has("--detach");
  if (detach && arguments.has("--output")) {
    throw Error{Code::usage, "-o needs the job's end, and -d does not wait for it"}.hint(
        "fetch the results later, with 'sortie get'");
  }
  if (const auto folder = arguments.value("--output")) check_destination(*folder);
  if (submission.takes_input() && !draft.sweep.empty())
    throw Error{Code::usage, "the jobs of a sweep cannot share one input"}.hint(
        "leave out -i and -t");
  const std::vector<Params> all =
      as_usage("--sweep", [&] { return expand_grid(submission.params, draft.sweep); });
  if (const auto most = parsed_flag(arguments, "--max-cost", parse_money))
    submission.max_cost = {most->count / std::ssize(all)};
  if (const auto doubt = doubt_about_parameters({.script = submission.script,
                                                 .params = all.front(),
                                                 .param_style = submission.param_style}))
    notice(*doubt);
  std::optional<CodeFolder> code;
  look_at_code(session, draft, submission, code);
  if (arguments.has("--dry-run")) {
    print_dry_run(session, submission, draft.sweep, code ? &*code : nullptr, arguments.json());
    return 0;
  }
  std::optional<Attachment> input;
  if (submission.takes_input()) input.emplace();
  std::optional<StopOnInterrupt> interrupts;
  const Submitted submitted =
      submit(session, submission, draft.sweep, code, !detach, arguments.has("--yes"), interrupts);
  if (!interrupts) {
    print_submitted(session, submitted, arguments.json());
    return 0;
  }
  if (!submitted.job) return follow_sweep(session, arguments, submitted.ids);
  const Job job = follow(session, *submitted.job, output_for(arguments), input ? &*input : nullptr);
  input.reset();
  interrupts.reset();
  if (job.is_tool()) return open_page(session, arguments, job);
  if (arguments.json()) print_json(job);
  return conclude(session, job, arguments.value("--output"));
}

Job run_to_end(Session& session, const JobDraft& draft, api::Submission submission, int output,
               bool yes) {
  std::optional<CodeFolder> code;
  look_at_code(session, draft, submission, code);
  std::optional<StopOnInterrupt> interrupts;
  return follow(session, submit(session, submission, {}, code, true, yes, interrupts).job.value(),
                output);
}

}  // namespace sortie::cli
