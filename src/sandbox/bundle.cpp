#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "base/json_convert.hpp"
#include "base/paths.hpp"
#include "sandbox/container.hpp"
#include "sandbox/host_user.hpp"
#include "sandbox/namespaces.hpp"
#include "sandbox/network.hpp"

// The configuration of a container, as the OCI runtime specification has it.

namespace sortie {
namespace {

using Bind = ContainerEdits::Bind;
using boost::json::object;

constexpr std::array copied_files{"/etc/hosts", "/etc/resolv.conf"};

json::Value list_of(const Strings& texts) {
  boost::json::array all;
  for (const std::string& text : texts) all.emplace_back(text);
  return all;
}

std::string own(std::string_view name) { return join_path(own_folder_in_image, name); }

// A runner that is not static brings its libraries along.
Strings add_init(std::vector<Bind>& binds) {
  binds.push_back({own_program(), own("init")});
  if (getauxval(AT_BASE) == 0) return {own("init"), "init"};
  std::vector<std::pair<std::string, ElfW(Addr)>> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* all) {
        if (library->dlpi_name[0] == '/')
          static_cast<decltype(loaded)*>(all)->emplace_back(library->dlpi_name, library->dlpi_addr);
        return 0;
      },
      &loaded);
  Strings line{"", "--library-path", own("lib"), own("init"), "init"};
  for (const auto& [path, address] : loaded) {
    binds.push_back({path, join_path(own("lib"), base_name(path))});
    if (address == getauxval(AT_BASE)) line[0] = binds.back().target;
  }
  return line;
}

Strings read_only_options(const std::string& source) {
  // Before Linux 5.12 what is mounted beneath it stays as it is.
  const bool recursive =
      is_folder(source) && mount_setattr(-1, "", 0, nullptr, 0) != 0 && errno != ENOSYS;
  return recursive ? Strings{"rbind", "ro", "rro"} : Strings{"rbind", "ro"};
}

std::vector<Bind> system_mounts(const Container& container) {
  const Strings tight{"nosuid", "noexec", "nodev"};
  std::vector<Bind> binds{
      {"proc", "/proc", tight, "proc"},
      {"tmpfs", "/dev", {"nosuid", "mode=755", "size=65536k"}, "tmpfs"},
      {"devpts",
       "/dev/pts",
       {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"},
       "devpts"},
      {"shm",
       "/dev/shm",
       {"nosuid", "nodev", "mode=1777", fmt::format("size={}", container.shm.count)},
       "tmpfs"},
      {"tmpfs", std::string{own_folder_in_image}, {"nosuid", "mode=755", "size=1024k"}, "tmpfs"}};
  // Only the owner of a network namespace may mount its sysfs.
  binds.push_back(!container.nested && (in_first_user_namespace() || !container.network ||
                                        container.has_own_network())
                      ? Bind{"sysfs", "/sys", {"nosuid", "noexec", "nodev", "ro"}, "sysfs"}
                      : Bind{"/sys", "/sys", read_only_options("/sys")});
  for (const char* path : copied_files) {
    if (exists(path))
      binds.push_back({join_path(container.bundle, base_name(path)), path, {"bind", "rw"}});
  }
  return binds;
}

std::vector<Bind> all_mounts(const Container& container) {
  std::vector<Bind> binds = system_mounts(container);
  for (const auto* more : {&container.devices.nodes, &container.devices.mounts})
    binds.insert(binds.end(), more->begin(), more->end());
  for (const Mount& mount : container.mounts)
    binds.push_back({mount.source, mount.target,
                     mount.writable ? Strings{"rbind", "rw"} : read_only_options(mount.source)});
  return binds;
}

json::Value process_of(const Container& container, const Strings& arguments) {
  boost::json::array groups;
  for (const uint32_t group : container.nested ? own_groups() : std::vector<uint32_t>{})
    groups.emplace_back(group);
  // What Docker gives, less making device nodes and raw sockets.
  const json::Value capabilities =
      list_of({"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
               "CAP_SETGID", "CAP_SETUID", "CAP_SETPCAP", "CAP_SETFCAP", "CAP_NET_BIND_SERVICE",
               "CAP_SYS_CHROOT", "CAP_AUDIT_WRITE"});
  return object{{"args", list_of(arguments)},
                {"env", list_of(assignments(container.environment))},
                {"cwd", "/"},
                {"user", object{{"uid", 0}, {"gid", 0}, {"additionalGids", groups}}},
                {"noNewPrivileges", true},
                {"capabilities", object{{"bounding", capabilities},
                                        {"effective", capabilities},
                                        {"permitted", capabilities}}}};
}

json::Value same_ids(const std::vector<uint32_t>& more) {
  boost::json::array all;
  // No range may span two of the outer namespace's.
  all.push_back(object{{"containerID", 0}, {"hostID", 0}, {"size", 1}});
  all.push_back(object{{"containerID", 1}, {"hostID", 1}, {"size", ids_in_container - 1}});
  for (const uint32_t id : std::set<uint32_t>{more.begin(), more.end()}) {
    if (id >= ids_in_container)
      all.push_back(object{{"containerID", id}, {"hostID", id}, {"size", 1}});
  }
  return all;
}

// Has the binds take their sources from the stage.
std::vector<Prop> move_to_stage(const Container& container, std::vector<Bind>& binds) {
  std::vector<Prop> props{{container.root(), "", true}};
  for (Bind& bind : binds) {
    if (bind.type != "bind") continue;
    const bool writable = std::ranges::count(bind.options, "ro") == 0,
               sorties =
                   std::ranges::any_of(container.confinement->hidden, [&](const std::string& own) {
                     return path_within(own, bind.source).has_value();
                   });
    const Mount* allowed =
        sorties ? nullptr : allowance_for(container.confinement->allowed, bind.source, writable);
    props.push_back(allowed != nullptr
                        ? Prop{allowed->source,
                               std::string{path_within(allowed->source, bind.source).value_or("")},
                               writable}
                        : Prop{bind.source, "", writable});
    bind.source = staged(props.size() - 1);
  }
  return props;
}

json::Value linux_of(const Container& container) {
  boost::json::array namespaces;
  for (const char* type : {"pid", "mount", "ipc"}) namespaces.push_back(object{{"type", type}});
  if (!container.network && container.confinement == nullptr)
    namespaces.push_back(object{{"type", "network"}});
  if (container.nested) namespaces.push_back(object{{"type", "user"}});
  Strings masked{"/proc/kcore", "/proc/keys", "/sys/firmware"};
  for (const std::string& path :
       container.confinement != nullptr ? container.confinement->hidden : Strings{}) {
    const auto shows_it = [&](const Mount& mount) {
      return mount.source == mount.target && path_within(mount.target, path);
    };
    if (std::ranges::any_of(container.mounts, shows_it)) masked.push_back(path);
  }
  object settings{
      {"namespaces", namespaces},
      {"maskedPaths", list_of(masked)},
      {"readonlyPaths", list_of({"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"})}};
  if (container.nested) {
    settings["uidMappings"] = same_ids({});
    settings["gidMappings"] = same_ids(own_groups());
  }
  return settings;
}

json::Value hooks_of(const Container& container) {
  object stages;
  for (const ContainerEdits::Hook& hook : container.devices.hooks) {
    object described{
        {"path", hook.path},
        {"args", list_of(hook.arguments.empty() ? Strings{hook.path} : hook.arguments)}};
    if (!hook.environment.empty()) described["env"] = list_of(hook.environment);
    if (hook.timeout) described["timeout"] = *hook.timeout;
    stages.emplace(hook.stage, boost::json::array{}).first->value().as_array().push_back(described);
  }
  return stages;
}

}  // namespace

Strings Container::mount_points() const {
  Strings paths;
  for (const Bind& bind : all_mounts(*this)) paths.push_back(normal_path(bind.target).substr(1));
  return paths;
}

Strings write_bundle(const Container& container) {
  for (const std::string& folder : {container.root(), container.changes(),
                                    container.bundle + "/work", container.bundle + "/state"})
    make_folders(folder, 0755);
  // Whatever the umask, since it becomes the mode of "/".
  chmod(container.changes().c_str(), 0755);

  std::vector<Bind> binds = all_mounts(container);
  const Strings arguments = add_init(binds);
  for (const char* path : copied_files)
    write_all(
        open_file(join_path(container.bundle, base_name(path)), O_WRONLY | O_CREAT | O_TRUNC, 0644)
            .get(),
        container.has_own_network() && contains(path, "resolv") ? resolver_settings()
                                                                : read_file(path).value_or(""),
        container.bundle);
  if (!has_many_users()) {
    replace_file(container.bundle + "/apt.conf", "APT::Sandbox::User \"root\";\n", Sync::no);
    binds.push_back({container.bundle + "/apt.conf", own("apt.conf")});
  }
  std::ranges::stable_sort(binds, {},
                           [](const Bind& bind) { return std::ranges::count(bind.target, '/'); });
  const std::vector<Prop> props =
      container.confinement != nullptr ? move_to_stage(container, binds) : std::vector<Prop>{};
  boost::json::array mounts;
  for (const Bind& bind : binds)
    mounts.push_back(object{{"destination", bind.target},
                            {"type", bind.type},
                            {"source", bind.source},
                            {"options", list_of(bind.options)}});

  // The annotation keeps the user's further groups, through which devices and shared folders are
  // often open.
  const object config{
      {"ociVersion", "1.0.2"},
      {"root", object{{"path", props.empty() ? container.root() : staged(0)}}},
      {"process", process_of(container, arguments)},
      {"mounts", mounts},
      {"linux", linux_of(container)},
      {"hooks", hooks_of(container)},
      {"annotations", object{{"run.oci.keep_original_groups", container.nested ? "0" : "1"}}}};
  const std::string path = container.bundle + "/config.json";
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), json::write(config), path);
  return {"contain", to_json(Containment{container.bundle, container.layers, container.runtime,
                                         container.descriptors, props,
                                         container.network ? container.network_helper : "",
                                         container.loopback_ports, container.has_own_network()})};
}

}  // namespace sortie
