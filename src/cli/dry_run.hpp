#pragma once

#include "cli/code_folder.hpp"
#include "core/sweep.hpp"

namespace sortie::cli {

// Shows what would be submitted. Throws where the real run would be refused.
void print_dry_run(Session& session, const api::Submission& job, const Grid& grid,
                   const CodeFolder* code, bool json);

// Asks the server where it would run, and pulls its image if need be. Throws likewise.
api::Placement check_submission(Session& session, const api::Submission& job);

}  // namespace sortie::cli
