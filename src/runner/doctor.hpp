#pragma once

#include <string>

#include "api/runner_protocol.hpp"
#include "core/checkup.hpp"

namespace sortie {

// `sortie-runner doctor`: tries what jobs need of this machine, in a folder on the disk that they
// use. The process has one thread.
Checkup examine_machine(const std::string& folder, const api::MachineSettings& settings);

}  // namespace sortie
