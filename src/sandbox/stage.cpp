#include "sandbox/stage.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <span>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {
namespace {

void set_overriding(bool overriding) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  constexpr uint32_t overrides = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH;
  const bool known = syscall(SYS_capget, &header, sets.data()) == 0;
  sets[0].effective = overriding ? sets[0].permitted : sets[0].effective & ~overrides;
  if (!known || syscall(SYS_capset, &header, sets.data()) != 0)
    throw system_error("change its capabilities");
}

Fd open_prop(const Prop& prop) {
  Fd entry = open_file(prop.path, O_PATH);
  set_overriding(false);
  for (const std::string_view name : split(prop.inner, '/')) {
    entry = name == ".." ? Fd{} : try_open(entry.get(), std::string{name}, O_PATH | O_NOFOLLOW);
    if (!entry) throw system_error("mount", join_path(prop.path, prop.inner));
    if (S_ISLNK(status_of(entry.get()).st_mode))
      throw Error{Code::forbidden, fmt::format("cannot mount {}: it leads through a link",
                                               quote(join_path(prop.path, prop.inner)))};
  }
  set_overriding(true);
  return entry;
}

}  // namespace

void set_stage(std::span<const Prop> props) {
  std::vector<Fd> sources;
  sources.reserve(props.size());
  for (const Prop& prop : props) sources.push_back(open_prop(prop));
  if (mount("sortie", stage_folder, "tmpfs", 0, "mode=755") != 0)
    throw system_error("mount on", stage_folder);
  for (size_t i = 0; i < props.size(); ++i) {
    S_ISDIR(status_of(sources[i].get()).st_mode) ? void(make_folders(staged(i)))
                                                 : void(open_file(staged(i), O_RDONLY | O_CREAT));
    bind_mount(path_of(sources[i]), staged(i));
    if (!props[i].writable) make_read_only(staged(i), true);
  }
}

}  // namespace sortie
