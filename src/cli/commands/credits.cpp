#include <fmt/format.h>

#include <chrono>
#include <ctime>

#include "api/team_wire.hpp"
#include "cli/commands/commands.hpp"
#include "cli/listing.hpp"

namespace sortie::cli {
namespace {

int balance(Session& session, const Arguments& arguments) {
  const auto credits = session.client().get<api::Balance>("/credits");
  Rows rows{{"account", printable(credits.project)}, {"balance", to_text(credits.balance)}};
  if (credits.held.count > 0)
    rows.insert(rows.end(), {{"held for jobs", to_text(credits.held)},
                             {"available", to_text(credits.available)}});
  if (credits.free_time > 0s) rows.push_back({"free today", to_text(credits.free_time)});
  arguments.json() ? print_json(credits) : print(lay_out(rows));
  return 0;
}

int statement(Session& session, const Arguments& arguments) {
  const auto entries = all_pages(session, "/credits/statement", &api::StatementPage::entries, {},
                                 arguments.integer("--limit", 1, INT32_MAX).value_or(INT32_MAX));
  return print_list(arguments, entries, {"TIME", "KIND", "CREDITS", "JOB", "NOTE"},
                    "nothing has been granted or charged yet", [](const StatementEntry& entry) {
                      return Strings{to_local_time(entry.time), std::string{name_of(entry.kind)},
                                     (entry.amount.count > 0 ? "+" : "") + to_text(entry.amount),
                                     entry.job ? std::to_string(entry.job->count) : "",
                                     printable(entry.note)};
                    });
}

// The start of that day here, or of the next.
std::string time_of(const Arguments& arguments, const std::string& flag, int days_later) {
  const auto date = arguments.value(flag);
  if (!date) return "";
  tm parts{};
  const char* end = strptime(date->c_str(), "%Y-%m-%d", &parts);
  if (end == nullptr || *end != '\0')
    throw Error{Code::usage, fmt::format("{}: {} is not a date", flag, quote(*date))}.hint(
        "write it like 2026-09-01");
  parts.tm_mday += days_later;
  parts.tm_isdst = -1;
  return to_rfc3339(TimePoint{std::chrono::seconds{mktime(&parts)}});
}

int usage(Session& session, const Arguments& arguments) {
  arguments.exclude({"--csv", "--json"});
  const std::string path =
      http::with_query("/credits/usage", {{"from", time_of(arguments, "--from", 0)},
                                          {"to", time_of(arguments, "--to", 1)},
                                          {"format", arguments.has("--csv") ? "csv" : ""}});
  if (arguments.has("--csv")) {
    print(session.client().call({.path = path}));
    return 0;
  }
  return print_list(arguments, session.client().get<api::UsageReport>(path).usage,
                    {"USER", "PROJECT", "JOBS", "TIME", "CPU HOURS", "GPU HOURS", "CREDITS"},
                    "no job ran in that time", [](const UsageSum& sum) {
                      return Strings{printable(sum.user),
                                     printable(sum.project),
                                     std::to_string(sum.jobs),
                                     to_text(std::chrono::seconds{sum.seconds}),
                                     fmt::format("{:.2f}", sum.cpu_seconds / 3600),
                                     fmt::format("{:.2f}", sum.gpu_seconds / 3600),
                                     to_text(sum.cost)};
                    });
}

}  // namespace

std::vector<Command> credit_commands() {
  return {{"credits",
           "",
           "Show the credits that pay for your jobs",
           "A project that was granted credits pays for its jobs; otherwise your own do.",
           {json_flag},
           "sortie credits",
           balance},
          {"credits statement",
           "",
           "List their grants, rewards, charges and refunds",
           "The newest comes first.",
           {{"--limit", "N", "Only the first N"}, json_flag},
           "sortie credits statement --limit 20",
           statement},
          {"credits usage",
           "",
           "Sum up time and cost by user and project",
           "It has your own jobs, and those in projects that you own; an administrator's has all.",
           {{"--from", "DATE", "The first day"},
            {"--to", "DATE", "The last day"},
            {"--csv", "", "Print CSV"},
            json_flag},
           "sortie credits usage --from 2026-09-01 --csv > usage.csv",
           usage}};
}

}  // namespace sortie::cli
