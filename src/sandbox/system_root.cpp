#include "sandbox/system_root.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"

namespace sortie {

std::vector<Mount> make_system_root(const std::string& root, const Confinement& confinement,
                                    uint32_t uid, uint32_t gid) {
  std::vector<Mount> mounts;
  for (const std::string& folder :
       {std::string{"/tmp"}, std::string{"/var/tmp"}, std::string{"/run"}, confinement.home}) {
    make_folders(root + folder, 0755);
    if (folder.ends_with("/tmp")) chmod((root + folder).c_str(), 01777);
  }
  for (const std::string& folder : confinement.system) {
    if (const auto link = parent_of(folder) == "/" ? link_target(AT_FDCWD, folder) : std::nullopt;
        link && !link->starts_with('/')) {
      if (symlink(link->c_str(), (root + folder).c_str()) != 0)
        throw system_error("make the link", root + folder);
    } else if (exists(folder)) {
      mounts.push_back({folder, folder});
    }
  }
  const std::string& name = confinement.user;
  for (const auto& [path, line] :
       {std::pair{"/etc/passwd",
                  fmt::format("{}:x:{}:{}::{}:/bin/sh\n", name, uid, gid, confinement.home)},
        std::pair{"/etc/group", fmt::format("{}:x:{}:\n", name, gid)}}) {
    const std::string copy = join_path(parent_of(root), base_name(path));
    write_all(open_file(copy, O_WRONLY | O_CREAT | O_TRUNC, 0644).get(),
              line + read_file(path).value_or(""), copy);
    mounts.push_back({copy, path});
  }
  return mounts;
}

}  // namespace sortie
