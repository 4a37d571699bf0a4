#include "core/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>

#include "base/paths.hpp"
#include "core/symptoms.hpp"

namespace sortie {
namespace {

LastLines last_lines(std::string_view output) {
  LastLines lines = split(output, '\n');
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  std::ranges::reverse(lines);

  return lines;
}

std::string how_it_ended(const Ending& ending) {
  if (!ending.signal)
    return fmt::format("the command exited with {}", ending.exit_code.value_or(0));
  return fmt::format("the command was killed by signal {} ({})", *ending.signal,
                     signal_name(*ending.signal));
}

bool is_name_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '-' || byte >= 0x80;
}

// Whether `line` has `path` as a whole path, or as the start of one. "./", "../" and the working
// folder may come before it; another folder may not.
bool mentions(std::string_view line, std::string_view path) {
  for (size_t at = line.find(path); at != std::string_view::npos; at = line.find(path, at + 1)) {
    const std::string_view before = line.substr(0, at);
    const std::string_view after = line.substr(at + path.size());
    const bool starts =
        before.empty() || before.ends_with("./") || before.ends_with("/work/") ||
        !(is_name_character(before.back()) || contains("./", before.substr(at - 1)));
    const bool extension = after.size() > 1 && after[0] == '.' && is_name_character(after[1]);
    if (starts && (after.empty() || !is_name_character(after[0])) && !extension) return true;
  }
  return false;
}

// Whether the line is Python's complaint about the module that `path` would have been.
bool misses_module(std::string_view line, std::string_view path) {
  if (path.ends_with(".py")) path.remove_suffix(3);
  const std::string module = replace_all(path, "/", ".");
  return contains(line, fmt::format("No module named '{}'", module)) ||
         contains(line, fmt::format("No module named '{}.", module));
}

Reason ignored(const LeftOut& entry, std::string_view line, const Ending& ending) {
  // Taking a folder back does nothing against a rule of the same file for what is in it.
  const bool by_entries = entry.path.ends_with('/') && contains(entry.rule, ".sortieignore:") &&
                          contains(entry.rule, "*");
  return {"ignored_path",
          fmt::format("{}: it looked for {}, which the rule {} left out of the snapshot (the log "
                      "says {})",
                      how_it_ended(ending), printable(entry.path), quote(entry.rule),
                      quote(trim(line))),
          fmt::format("add --mount {} to use it where it lies, or the line {} to .sortieignore to "
                      "copy it",
                      printable(shell_word(normal_path(entry.path))),
                      quote("!/" + entry.path + (by_entries ? "**" : "")))};
}

std::optional<Reason> ignored_path(const JobSpec& spec, const Ending& ending,
                                   const LastLines& lines) {
  for (const std::string_view line : lines) {
    if (!says_missing(line)) continue;
    for (const LeftOut& entry : spec.left_out) {
      const std::string path = normal_path(entry.path);
      if (!path.empty() && (mentions(line, path) || misses_module(line, path))) {
        return ignored(entry, line, ending);
      }
    }
  }
  return std::nullopt;
}

std::optional<Reason> windows_line_ends(const Ending& ending, const LastLines& lines) {
  const bool shell_complains = std::ranges::any_of(lines, [](std::string_view line) {
    return contains(line, "$'\\r'") || contains(line, "\\r': ") || contains(line, "^M: bad interp");
  });
  if (ending.crlf_script.empty() && !shell_complains) return std::nullopt;
  const std::string script = printable(ending.crlf_script);
  return Reason{"crlf",
                fmt::format("{}: {} has Windows line ends (CRLF)", how_it_ended(ending),
                            script.empty() ? "a script" : script),
                fmt::format("convert it with: sed -i 's/\\r$//' {}",
                            script.empty() ? "SCRIPT" : shell_word(script))};
}

Reason plain_failure(const Ending& ending, const LastLines& lines) {
  std::string message = how_it_ended(ending);
  if (ending.signal) {
    return {"signal", message,
            ending.signal == SIGKILL ? "if nobody killed it, the machine may have run out of memory"
                                     : "look at the end of its log"};
  }
  if (!lines.empty()) {
    // A terminal shows only what follows a line's last carriage return.
    const std::string_view line = trim(lines.front());
    message += fmt::format("; its last line is {}", quote(line.substr(line.rfind('\r') + 1)));
  }
  if (ending.exit_code == 127) {
    return {"command_not_found", message, "check the program's name and the PATH"};
  }
  if (ending.exit_code == 126) {
    return {"not_executable", message, "make the file executable, or name its interpreter first"};
  }
  return {"exit_code", message, "look at the end of its log"};
}

}  // namespace

Reason diagnose(const JobSpec& spec, const Ending& ending) {
  const LastLines all = last_lines(ending.last_output);
  const LastLines last{all.begin(), all.begin() + std::min<ptrdiff_t>(30, std::ssize(all))};
  const auto after_ending = [&](Reason reason) {
    reason.message = fmt::format("{}: {}", how_it_ended(ending), reason.message);
    return reason;
  };
  if (auto reason = windows_line_ends(ending, last)) return *reason;
  if (auto reason = find_symptom(spec, ending, all)) return after_ending(*reason);
  if (auto reason = ignored_path(spec, ending, last)) return *reason;
  if (ending.problem) return *ending.problem;
  if (auto reason = ending.signal ? std::nullopt : find_missing(spec, all))
    return after_ending(*reason);
  return plain_failure(ending, last);
}

}  // namespace sortie
