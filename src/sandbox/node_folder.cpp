#include "sandbox/node_folder.hpp"

#include <unistd.h>

#include <array>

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
    auto found = from_json<RunLabel>(read_file(label(attempt)).value_or(""));
    return found.attempt.value_or(attempt) == attempt ? std::optional{found} : std::nullopt;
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

void NodeFolder::wipe_run(AttemptId attempt) const {
  static constexpr std::array<char, 4 * KiB> page{};
  const Fd folder = try_open_subfolder(AT_FDCWD, run(attempt));
  if (!folder) return remove_tree(run(attempt));
  for (const std::string& name : list_folder(folder.get())) {
    const Fd file = name == "label" || name == "reports"
                        ? try_open(folder.get(), name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK)
                        : Fd{};
    // Not by truncation, after which ext4 writes a file out as it is closed.
    const off_t size = file ? status_of(file.get()).st_size : -1;
    if (size < 0 || size > std::ssize(page) ||
        pwrite(file.get(), page.data(), static_cast<size_t>(size), 0) != size)
      remove_tree(folder.get(), name);
  }
}

std::string node_folder_of(const std::string& bulk_folder, const std::string& pool,
                           ServerId server) {
  return fmt::format("{}/nodes/{}-{}", bulk_folder, pool, server.str());
}

}  // namespace sortie
