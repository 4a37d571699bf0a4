#pragma once

#include <span>

#include "base/process.hpp"
#include "core/device.hpp"

namespace sortie {

// Sets the variables by which frameworks see these devices and no others. `others` are the pool's.
// A container has only its own, which count from 0 again there.
void show_devices(Environment& environment, std::span<const Device> devices,
                  const Environment& others, bool in_container);

// The variables that hide all of a survey's devices, and those of vendors that have not answered.
Environment hiding_variables(const Survey& survey);

}  // namespace sortie
