#pragma once

#include "core/job_spec.hpp"

namespace sortie {

// The arguments that start a job's command, with its parameters, and its setup unless it has an
// image. `shell` runs shell text.
Strings command_line(const JobSpec& spec, const std::string& shell);

// The command as one would type it.
std::string command_text(const JobSpec& spec);

// A notice, where shell text would likely lose its parameters or give them to the wrong command.
std::optional<std::string> doubt_about_parameters(const JobSpec& spec);

// A name for a job that was given none: its script's or program's.
std::string default_name(const JobSpec& spec);

}  // namespace sortie
