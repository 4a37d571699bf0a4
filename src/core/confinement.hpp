#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/paths.hpp"
#include "core/job_spec.hpp"

namespace sortie {

// How a team's jobs are kept from the machine and from each other.

// Who a job is on the machine, where the server is root.
struct HostUser {
  uint32_t uid = 0, gid = 0;  // that root in its image stands for
  uint32_t first = 0;         // of the 65,536 ids that stand for the others there
  std::vector<uint32_t> groups;
};
BOOST_DESCRIBE_STRUCT(HostUser, (), (uid, gid, first, groups))

struct Confinement {
  Strings system;              // the machine's folders that a job without an image sees
  Strings hidden;              // of the server's own, should they lie in what the job sees
  std::vector<Mount> own;      // its user's home and shared folders
  std::vector<Mount> allowed;  // within which its mounts have to lie
  std::string user, home;
};
BOOST_DESCRIBE_STRUCT(Confinement, (), (system, hidden, own, allowed, user, home))

// The innermost of those that hold the path, and allow writing if that is wanted.
inline const Mount* allowance_for(std::span<const Mount> allowed, std::string_view path,
                                  bool writable) {
  const Mount* found = nullptr;
  for (const Mount& each : allowed) {
    if (path_within(each.source, path) && (each.writable || !writable) &&
        (found == nullptr || each.source.size() > found->source.size()))
      found = &each;
  }
  return found;
}

}  // namespace sortie
