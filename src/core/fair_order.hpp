#pragma once

#include <span>
#include <vector>

#include "core/schedule.hpp"

namespace sortie {

// The users take turns: the highest priority first, and among those whoever has used least,
// counting their jobs that come earlier.
std::vector<const QueuedJob*> fair_order(std::span<const QueuedJob> queue,
                                         const Circumstances& around, size_t devices);

}  // namespace sortie
