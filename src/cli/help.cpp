#include "cli/help.hpp"

#include "cli/table.hpp"

namespace sortie::cli {
namespace {

std::string indent(std::string_view lines) {
  std::string indented;
  for (const std::string_view line : split(trim(lines), '\n'))
    indented += fmt::format("  {}\n", line);
  return indented;
}

}  // namespace

std::string overview(const std::vector<Command>& commands, std::string_view group) {
  Rows rows;
  std::string_view example;
  for (const Command& command : commands) {
    if (!group.empty() && !command.name.starts_with(std::string{group} + " ")) continue;
    rows.push_back({std::string{command.name}, std::string{command.summary}});
    if (example.empty()) example = split(command.examples, '\n').front();
  }
  return fmt::format(
      "{}Usage: sortie COMMAND [FLAGS]\n\nCommands:\n{}\nExample:\n{}\n"
      "'sortie COMMAND --help' tells more, and 'sortie --version' names the release.\n",
      group.empty() ? "Sortie takes a folder and a command, runs it as a job, and brings the "
                      "results back.\n\n"
                    : "",
      indent(lay_out(rows)), indent(example));
}

std::string help_for(const Command& command) {
  Rows rows;
  for (const Flag& flag : command.flags) {
    rows.push_back({fmt::format("{} {}", replace_all(flag.names, ",", ", "), flag.value),
                    std::string{flag.help}});
  }
  rows.push_back({"-h, --help", "Show this help"});
  const std::string usage = fmt::format("sortie {} [FLAGS] {}", command.name, command.operands);
  return fmt::format("{}.\n\nUsage: {}\n\n{}{}Flags:\n{}\nExample{}:\n{}", command.summary,
                     trim(usage), command.details, command.details.empty() ? "" : "\n\n",
                     indent(lay_out(rows)), contains(command.examples, "\n") ? "s" : "",
                     indent(command.examples));
}

}  // namespace sortie::cli
