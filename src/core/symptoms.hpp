#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ending.hpp"

namespace sortie {

// The last lines of a command's output that have any text, the newest first.
using LastLines = std::vector<std::string_view>;

// A known cause of failure that the log or the kernel shows. The message goes on from how the
// command ended.
std::optional<Reason> find_symptom(const JobSpec& spec, const Ending& ending,
                                   const LastLines& lines);
// The same for a module or file that is not there, which is likely only near the end of the log.
std::optional<Reason> find_missing(const JobSpec& spec, const LastLines& lines);

bool says_missing(std::string_view line);
// "(the log says 'LINE')"
std::string citation(std::string_view line);

}  // namespace sortie
