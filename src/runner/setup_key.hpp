#pragma once

#include "api/runner_protocol.hpp"
#include "runner/workspace.hpp"

namespace sortie {

// What the result of a job's setup is cached by: its image, its text, and the content of the files,
// folders and variables that the text names, also through requirement files and shell scripts.
Digest setup_key(const api::Assignment& job, const Workspace& workspace);

}  // namespace sortie
