#pragma once

#include <future>
#include <variant>

#include "runner/inputs.hpp"
#include "runner/supervisor.hpp"
#include "runner/workspace.hpp"

namespace sortie {

struct SetupSurroundings {
  const api::Ticket& ticket;
  Workspace& workspace;
  Supervisor& supervisor;
  Supervisor::Surroundings watch;
  InputSurroundings inputs;
  Strings& notices;
  std::future<void>& clearing;  // of what the setup wrote, which goes on while the job starts
};

// The job's image with what its setup adds: from the cache, or else by running the setup, which
// only one job on a node does at a time. If that does not succeed, the job's ending.
std::variant<ImageContent, Ending> set_up_image(const SetupSurroundings& around);

}  // namespace sortie
