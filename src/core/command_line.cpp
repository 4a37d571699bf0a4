#include "core/command_line.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/paths.hpp"
#include "base/unicode.hpp"

namespace sortie {
namespace {

Strings parameter_arguments(const JobSpec& spec) {
  Strings arguments;
  if (spec.param_style == ParamStyle::none) return arguments;
  const std::string_view prefix = spec.param_style == ParamStyle::flags ? "--" : "";
  for (const auto& [name, value] : spec.params) {
    arguments.push_back(value ? fmt::format("{}{}={}", prefix, name, *value)
                              : fmt::format("{}{}", prefix, name));
  }
  return arguments;
}

// What a shell would make of the text, as far as appending to it needs.
struct Shape {
  bool several_lines = false;
  bool reads_arguments = false;
  size_t last_command = 0;  // where it starts, after a '|', '&' or ';'
  size_t end = 0;           // of the last command, before any comment, ';' or blank
};

Shape shape_of(std::string_view script) {
  Shape shape;
  char quoting = 0;
  bool line_ended = false, separated = false;
  for (size_t i = 0; i < script.size(); ++i) {
    const char c = script[i];
    const bool starts_word = i == 0 || contains(" \t\n;", script.substr(i - 1, 1));
    if (quoting == 0 && c == '#' && starts_word) {
      i = std::min(script.find('\n', i), script.size()) - 1;
      continue;
    }
    if (quoting == 0 && (c == '\n' || c == ' ' || c == '\t' || c == ';')) {
      line_ended |= c == '\n' && shape.end > 0;
      separated |= c == ';';
      continue;
    }
    shape.several_lines |= line_ended;
    const bool redirects = i > 0 && contains("<>", script.substr(i - 1, 1));
    if (std::exchange(separated, false) || (quoting == 0 && (c == '|' || c == '&') && !redirects))
      shape.last_command = i;
    if (c == '\\' && quoting != '\'') {
      ++i;
    } else if (c == '$' && quoting != '\'') {
      const size_t name = script.find_first_not_of('{', i + 1);
      shape.reads_arguments |= name < script.size() && contains("@*1", script.substr(name, 1));
    } else if (c == quoting) {
      quoting = 0;
    } else if (quoting == 0 && (c == '"' || c == '\'')) {
      quoting = c;
    }
    shape.end = std::min(i + 1, script.size());
  }
  return shape;
}

}  // namespace

Strings command_line(const JobSpec& spec, const std::string& shell) {
  const Strings parameters = parameter_arguments(spec);
  Strings line = spec.command;
  if (line.empty()) {
    const Shape shape = shape_of(spec.script);
    const bool append = !parameters.empty() && !shape.several_lines && !shape.reads_arguments;
    line = {shell, shape.several_lines ? "-ec" : "-c", "--",
            append ? spec.script.substr(0, shape.end) + " \"$@\"" : spec.script,
            std::string{base_name(shell)}};
  }
  line.insert(line.end(), parameters.begin(), parameters.end());
  if (spec.setup.empty() || spec.image) return line;

  // In the job's own shell, so that what it exports or activates holds for the command.
  const std::string setup = fmt::format("set -e; eval {} >&2; {}", shell_word(spec.setup),
                                        shape_of(spec.script).several_lines ? "" : "set +e; ");
  if (spec.command.empty()) {
    line[3].insert(0, setup);
  } else {
    line.insert(line.begin(),
                {shell, "-c", "--", setup + R"(exec "$@")", std::string{base_name(shell)}});
  }
  return line;
}

std::string command_text(const JobSpec& spec) {
  Strings words;
  for (const std::string& argument : spec.command) words.push_back(shell_word(argument));
  if (words.empty()) words.emplace_back(trim(spec.script));
  if (!shape_of(spec.script).several_lines) {
    for (const std::string& each : parameter_arguments(spec)) words.push_back(shell_word(each));
  }
  return join(words, " ");
}

std::optional<std::string> doubt_about_parameters(const JobSpec& spec) {
  const Shape shape = shape_of(spec.script);
  if (shape.reads_arguments || parameter_arguments(spec).empty()) return std::nullopt;
  if (shape.several_lines)
    return "shell text of several lines gets the parameters as \"$@\", and this one never uses "
           "that";
  const std::string_view last =
      std::string_view{spec.script}.substr(shape.last_command, shape.end - shape.last_command);
  std::string_view program;
  for (const std::string_view word :
       split(last.substr(std::min(last.find_first_not_of("|&; "), last.size())), ' ')) {
    if (program.empty() && !contains(word, "=")) program = word;
  }
  constexpr std::array programs{"python", ".py", "sh", "./", "torchrun"};
  const bool plausible =
      std::ranges::any_of(programs, [&](const char* word) { return contains(program, word); });
  if (shape.last_command == 0 || plausible) return std::nullopt;
  return fmt::format(
      "the parameters go to the end of the line, after {}; write \"$@\" where they belong",
      quote(last));
}

std::string default_name(const JobSpec& spec) {
  std::vector<std::string_view> words{spec.command.begin(), spec.command.end()};
  const std::string script = replace_all(replace_all(trim(spec.script), "\n", " "), ";", " ");
  if (words.empty()) words = split(script, ' ');
  const auto file = std::ranges::find_if(words, [](std::string_view word) {
    return (word.ends_with(".py") || word.ends_with(".sh")) && !word.starts_with('-');
  });
  return shorten(base_name(file != words.end() ? *file : words.at(0)).substr(0, 256), 64);
}

}  // namespace sortie
