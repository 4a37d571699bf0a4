#pragma once

#include <vector>

#include "core/checkup.hpp"
#include "core/device.hpp"

namespace sortie {

// What `sortie doctor` says of this machine's devices, their drivers and their CDI files.
std::vector<Finding> examine_devices(const Survey& survey, bool declared,
                                     const Strings& cdi_folders);

}  // namespace sortie
