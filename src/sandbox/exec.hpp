#pragma once

#include <variant>

#include "sandbox/init.hpp"

namespace sortie {

// Starts the command in its own session and control group, from the current folder. If it cannot
// be executed, says so on standard error and returns the ending that a shell would give it.
std::variant<pid_t, Ending> start_command(Command command);

// The PATH of a job that was given none.
constexpr const char* default_search_path = "/usr/local/bin:/usr/bin:/bin";

}  // namespace sortie
