#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/csv.hpp"
#include "base/enums.hpp"
#include "base/numbers.hpp"
#include "base/unicode.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/session.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "core/job_filter.hpp"

namespace sortie::cli {
namespace {

constexpr size_t recent_jobs = 20;
constexpr size_t most_swept_columns = 4;

using Kind = JobKey::Kind;

// Active jobs and the last that have ended.
api::JobPage active_and_recent(Session& session, const http::Fields::value_type& whose) {
  std::vector<Job> active = session.list_jobs({{"active", "true"}, whose}).jobs;
  api::JobPage page = session.list_jobs({{"active", "false"}, whose}, recent_jobs);
  // One that ended between the two requests is there twice, and the later view counts.
  std::ranges::move(active, std::back_inserter(page.jobs));
  std::ranges::stable_sort(page.jobs, std::greater{}, &Job::id);
  page.jobs.erase(std::ranges::unique(page.jobs, {}, &Job::id).begin(), page.jobs.end());
  return page;
}

std::string inputs_text(const Job& job, AssetKind kind) {
  Strings inputs;
  for (const Input& input : job.inputs(kind)) inputs.push_back(to_text(input));
  return join(inputs, " ");
}

std::optional<std::string> value_of(const Job& job, const JobKey& key,
                                    std::string (*number_text)(double)) {
  const auto param = std::ranges::find(job.params, key.name, &Params::value_type::first);
  if (key.kind != Kind::metric && param != job.params.end())
    return param->second.value_or(std::string{switched_on});
  const auto metric = job.metrics.find(key.name);
  if (key.kind != Kind::param && metric != job.metrics.end()) return number_text(metric->second);
  if (key.kind == Kind::kind) return std::string{name_of(job.kind)};
  if (key.kind == Kind::user) return job.user;
  if (key.kind != Kind::dataset && key.kind != Kind::model) return std::nullopt;
  return inputs_text(job, key.kind == Kind::dataset ? AssetKind::dataset : AssetKind::model);
}

void add_column(std::vector<JobKey>& columns, const JobKey& key) {
  const auto same = [&](const JobKey& other) {
    return other.name == key.name &&
           (other.kind == Kind::metric ? key.kind != Kind::param
                                       : key.kind != Kind::metric || other.kind == Kind::either);
  };
  const bool always_shown =
      key.kind == Kind::name || key.kind == Kind::state || key.kind == Kind::sweep;
  if (!always_shown && std::ranges::none_of(columns, same)) columns.push_back(key);
}

// The parameters in which jobs of one sweep differ.
std::vector<JobKey> swept_columns(const std::vector<Job>& jobs) {
  std::vector<JobKey> columns;
  std::map<JobId, const Job*> firsts;
  for (const Job& job : jobs) {
    const Job& first = job.sweep ? *firsts.try_emplace(*job.sweep, &job).first->second : job;
    for (const auto& param : job.params) {
      if (std::ranges::count(first.params, param) == 0 && columns.size() < most_swept_columns)
        add_column(columns, {Kind::param, param.first});
    }
  }
  return columns;
}

std::string table_of(const std::vector<Job>& jobs, const std::vector<JobKey>& asked,
                     bool everyone) {
  std::vector<JobKey> columns = swept_columns(jobs);
  for (const JobKey& key : asked) add_column(columns, key);
  const TimePoint time = now();
  Rows rows{{"ID", "NAME", "STATE", "EXIT", "SUBMITTED", "TIME"}};
  for (const JobKey& key : columns) rows[0].push_back(printable(key.name));
  rows[0].emplace_back("REASON");
  if (everyone) rows[0].insert(rows[0].begin() + 1, {"USER", "PROJECT"});
  for (const Job& job : jobs) {
    Strings& row = rows.emplace_back(
        Strings{std::to_string(job.id.count), shorten(printable(job.name), 32),
                painted_state(job.state, STDOUT_FILENO), exit_text(job.exit_code, job.signal),
                age_text(job.created_at, time), run_time(job, time)});
    for (const JobKey& key : columns)
      row.push_back(shorten(printable(value_of(job, key, brief_text).value_or("")), 24));
    if (everyone) row.insert(row.begin() + 1, {printable(job.user), printable(job.project)});
    const bool obvious = job.reason.code == "succeeded" || job.reason.code == "running";
    row.push_back(obvious ? "" : replace_all(printable(job.reason.code), "_", " "));
  }
  return lay_out(rows);
}

void print_csv(const std::vector<Job>& jobs) {
  std::set<std::pair<Kind, std::string>> keys;
  for (const Job& job : jobs) {
    for (const auto& param : job.params) keys.emplace(Kind::param, param.first);
    for (const auto& metric : job.metrics) keys.emplace(Kind::metric, metric.first);
  }
  Strings header{"id",         "name",        "description", "state",    "exit_status",
                 "created_at", "finished_at", "commit",      "datasets", "models"};
  for (const auto& [kind, name] : keys)
    header.push_back((kind == Kind::param ? "param." : "metric.") + name);
  std::string text = csv_line(header);
  for (const Job& job : jobs) {
    Strings cells{std::to_string(job.id.count),
                  job.name,
                  job.description,
                  std::string{name_of(job.state)},
                  job.exit_status ? std::to_string(*job.exit_status) : "",
                  to_rfc3339(job.created_at),
                  job.finished_at ? to_rfc3339(*job.finished_at) : "",
                  job.git.value_or(GitState{}).commit.value_or("")};
    for (const AssetKind kind : asset_kinds) cells.push_back(inputs_text(job, kind));
    for (const auto& [kind, name] : keys)
      cells.push_back(value_of(job, {kind, name}, exact_text).value_or(""));
    text += csv_line(cells);
  }
  if (!is_ascii(text)) print(byte_order_mark);
  for (const std::string_view line : split(std::string_view{text}.substr(0, text.size() - 1), '\n'))
    print(for_output(line) + "\n");
}

std::vector<JobKey> asked_columns(const Arguments& arguments) {
  std::vector<JobKey> keys;
  for (const std::string& each : arguments.all("--filter"))
    keys.push_back(as_usage("--filter", [&] { return Condition::parse(each).key; }));
  if (const auto order = arguments.value("--sort"))
    keys.push_back(as_usage("--sort", [&] { return JobOrder::parse(*order).key; }));
  for (const std::string& each : split_list(join(arguments.all("--columns"), ",")))
    keys.push_back(as_usage("--columns", [&] { return JobKey::parse(each); }));
  return keys;
}

void warn_of_unknown(const std::vector<Job>& jobs, const std::vector<JobKey>& keys) {
  for (const JobKey& key : keys) {
    if (key.kind > Kind::metric || std::ranges::any_of(jobs, [&](const Job& job) {
          return value_of(job, key, brief_text).has_value();
        }))
      continue;
    notice(fmt::format("none of these jobs has a parameter or metric {}", quote(key.name)));
  }
}

int ls(Session& session, const Arguments& arguments) {
  arguments.exclude({"--json", "--csv", "--quiet"});
  const std::vector<JobKey> asked = asked_columns(arguments);
  const auto limit = arguments.integer("--limit", 1, INT32_MAX);
  const bool searching = arguments.has("--filter") || arguments.has("--sort");
  const bool all = searching || limit || arguments.has("--all");
  const http::Fields::value_type whose{"everyone", arguments.has("--everyone") ? "true" : ""};
  const api::JobPage page =
      all ? session.list_jobs({whose,
                               {"filter", join_list(arguments.all("--filter"))},
                               {"sort", arguments.value("--sort").value_or("")}},
                              static_cast<size_t>(limit.value_or(INT32_MAX)))
          : active_and_recent(session, whose);
  if (arguments.json() || arguments.has("--quiet")) {
    ListPrinter printer{arguments.json()};
    for (const Job& job : page.jobs)
      printer.add(arguments.json() ? to_json(job) : std::to_string(job.id.count));
    printer.finish();
  } else if (arguments.has("--csv")) {
    print_csv(page.jobs);
  } else if (!page.jobs.empty()) {
    print(table_of(page.jobs, asked, arguments.has("--everyone")));
    warn_of_unknown(page.jobs, asked);
    if (page.next && !all) notice("'sortie ls --all' also lists older jobs");
  } else if (searching) {
    notice("no job matches");
    for (const JobKey& key : asked) {
      if (key.kind != Kind::either ||
          !session.list_jobs({{"filter", join_list({key.name})}}, 1).jobs.empty())
        continue;
      notice(fmt::format("no job has a parameter or metric {}", quote(key.name)));
    }
  } else {
    notice("there are no jobs yet", "start one with: sortie run -- python3 train.py");
  }
  return 0;
}

}  // namespace

Command ls_command() {
  return {
      "ls",
      "",
      "List your active and recent jobs",
      "The newest comes first. Recent are the last 20 that have ended; --filter and --sort\n"
      "look at all. A KEY is a parameter, a metric's last value, or name, kind, user, state, "
      "sweep,\n"
      "dataset or model; param.NAME and metric.NAME say which. Conditions use =, !=, <, <=, >, >=\n"
      "and ~ (contains).",
      {{"-a,--all", "", "All of your jobs"},
       {"--everyone", "", "Other users' too, as far as you may see them"},
       {"-f,--filter", "CONDITION", "Only those for which it holds; repeatable"},
       {"--sort", "KEY", "The smallest first, or with -KEY the largest"},
       {"--columns", "KEY,KEY", "Show these too"},
       {"--limit", "N", "Only the first N"},
       {"-q,--quiet", "", "Only their ids"},
       {"--csv", "", "Print CSV, with every parameter and metric"},
       json_flag},
      "sortie ls --all\nsortie ls --filter lr=1e-3 --filter 'loss<0.5' --sort -accuracy",
      ls};
}

}  // namespace sortie::cli
