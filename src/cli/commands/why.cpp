#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/session.hpp"
#include "cli/terminal.hpp"
#include "cli/views.hpp"

namespace sortie::cli {
namespace {

int why(Session& session, const Arguments& arguments) {
  const Job job = session.job(arguments.job());
  if (arguments.json()) {
    print_json(Explanation{job.id, job.state, job.reason});
    return 0;
  }
  Strings lines{state_sentence(job)};
  if (!job.reason.hint.empty()) lines.push_back("hint: " + hint_for(job));
  for (const Attempt& attempt : job.history) {
    if (!attempt.reason || attempt.reason->message == job.reason.message) continue;
    lines.push_back(
        fmt::format("attempt {}: {}", attempt.number, printable(attempt.reason->message)));
  }
  if (job.results && job.results->problem) {
    lines.push_back(printable(job.results->problem->message));
    lines.push_back("hint: " + printable(job.results->problem->hint));
  }
  for (const std::string& each : job.warnings) lines.push_back("warning: " + printable(each));
  for (const std::string& each : job.notices) lines.push_back("notice: " + printable(each));
  print(join(lines, "\n  ") + "\n");
  return 0;
}

}  // namespace

Command why_command() {
  return {"why",           "JOB", "Say why a job waits, or why it ended", "", {json_flag},
          "sortie why 12", why};
}

}  // namespace sortie::cli
