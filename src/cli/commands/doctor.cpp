#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "cli/commands/commands.hpp"
#include "cli/operations.hpp"
#include "cli/table.hpp"
#include "core/checkup.hpp"

namespace sortie::cli {
namespace {

Checkup examine(Session& session) {
  try {
    return follow_operation<Checkup>(session, "/server/doctor", "");
  } catch (const Error& error) {
    return {{{"server", Health::problem, error.what(), error.hint()}}};
  }
}

int doctor(Session& session, const Arguments& arguments) {
  const Checkup checkup = examine(session);
  std::set<std::string> pools;
  for (const Finding& finding : checkup.findings) {
    if (finding.pool) pools.insert(*finding.pool);
  }
  Rows rows;
  for (const Finding& finding : checkup.findings) {
    constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
    rows.push_back({paint(name_of(finding.health), colours.at(static_cast<size_t>(finding.health)),
                          STDOUT_FILENO),
                    finding.pool && pools.size() > 1 ? *finding.pool + ": " + finding.subject
                                                     : finding.subject,
                    printable(finding.message)});
    if (!finding.hint.empty()) rows.push_back({"", "", "hint: " + printable(finding.hint)});
  }
  arguments.json() ? print_json(checkup) : print(lay_out(rows));
  return std::ranges::count(checkup.findings, Health::problem, &Finding::health) > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "",
          "Check the machine, and say how to mend it",
          "It tries the devices, containers and limits as jobs use them. A warning names something "
          "that\njobs can do without; after a problem it exits with 1.",
          {json_flag},
          "sortie doctor",
          doctor};
}

}  // namespace sortie::cli
