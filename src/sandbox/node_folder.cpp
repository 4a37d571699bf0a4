#include "sandbox/node_folder.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/leftovers.hpp"

namespace sortie {

std::string NodeFolder::job(JobId id, int node) const {
  return node == 0 ? fmt::format("{}/jobs/{}", root_, id.count)
                   : fmt::format("{}/jobs/{}-{}", root_, id.count, node);
}

std::string NodeFolder::cache(UserId user) const {
  return fmt::format("{}/cache/{}", root_, user.count);
}

std::optional<RunLabel> NodeFolder::read_label(AttemptId attempt) const {
  try {
    return from_json<RunLabel>(read_file(label(attempt)).value_or(""));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void NodeFolder::kill_leftovers(AttemptId attempt) const {
  kill_marked(attempt);
  for (const std::string& name : list_folder(run(attempt))) {
    const auto cgroup =
        name.starts_with("cgroup") ? link_target(AT_FDCWD, run(attempt, name)) : std::nullopt;
    if (cgroup && cgroup->ends_with(attempt.str())) Cgroup{*cgroup}.destroy();
  }
}

bool NodeFolder::note_cgroup(AttemptId attempt, const std::string& path) const {
  const std::string link = run(attempt, "cgroup." + Digest::of({path}).str().substr(0, 8));
  return symlink(path.c_str(), link.c_str()) == 0 || errno == EEXIST;
}

std::string node_folder_of(const std::string& bulk_folder, const std::string& pool,
                           ServerId server) {
  return fmt::format("{}/nodes/{}-{}", bulk_folder, pool, server.str());
}

}  // namespace sortie
