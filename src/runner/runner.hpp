#pragma once

#include <memory>

#include "api/runner_protocol.hpp"
#include "runner/init_process.hpp"

namespace sortie {

// One node of one attempt, from the claim to clearing up. Throws if the runner is dismissed: it
// then leaves no process behind, and its files to the pool.
// It returns its init if both are fit for another attempt, which is then given that, and
// leaves its run folder wiped.
std::unique_ptr<InitProcess> run_attempt(const api::Ticket& ticket, bool may_stand_by,
                                         std::unique_ptr<InitProcess> init);

}  // namespace sortie
