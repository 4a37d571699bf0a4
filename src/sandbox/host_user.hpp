#pragma once

#include <string>
#include <vector>

#include "core/confinement.hpp"

namespace sortie {

// For a root of one thread. It becomes root of a user namespace in which that stands for `user`,
// and the next 65,535 ids for those after `user.first`. All other ids of the machine follow, so it
// keeps root's access to files, while what it makes belongs to the job. A container gets a
// namespace within that, of the first 65,536 ids alone.
void become_host_user(const HostUser& user);

constexpr uint32_t ids_in_container = 65'536;

// As this process's namespace counts them.
std::vector<uint32_t> own_groups();

// For the command of a job without an image, which has no use for being root: it takes on the ids
// that it has on the machine, and loses all capabilities. It only makes system calls.
bool leave_root(const std::string& uid_map, const std::string& gid_map);

}  // namespace sortie
