#pragma once

#include <string>
#include <vector>

#include "core/confinement.hpp"

namespace sortie {

// Lays out the root of a confined job without an image, and returns the mounts that complete it:
// the machine's system folders, and its accounts with the job's own among them.
std::vector<Mount> make_system_root(const std::string& root, const Confinement& confinement,
                                    uint32_t uid, uint32_t gid);

}  // namespace sortie
