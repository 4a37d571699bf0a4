#include "sandbox/namespaces.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "sandbox/open_files.hpp"

namespace sortie {
namespace {

bool map_self(uid_t user, gid_t group, bool as_root) {
  return write_setting("/proc/self/setgroups", "deny") &&
         write_setting("/proc/self/uid_map", fmt::format("{} {} 1", as_root ? 0 : user, user)) &&
         write_setting("/proc/self/gid_map", fmt::format("{} {} 1", as_root ? 0 : group, group));
}

bool may_mount() {
  constexpr int sys_admin = 21;
  return (std::strtoull(proc_field(getpid(), "status", "CapEff").c_str(), nullptr, 16) >>
              sys_admin &
          1) != 0;
}

// The first line of a file like /etc/passwd that `wanted` accepts.
Strings line_of(const char* path, const auto& wanted) {
  const std::string text = read_file(path).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && wanted(fields)) return {fields.begin(), fields.end()};
  }
  return {};
}

// The command that maps this process's users or groups; empty if there are none to map.
Strings mapping_command(const char* program, const char* ranges_file, unsigned own) {
  const std::string number = std::to_string(geteuid());
  const Strings account =
      line_of("/etc/passwd", [&](const auto& fields) { return fields[2] == number; });
  const std::string name = account.empty() ? variable("USER").value_or("") : account[0];
  const Strings range = line_of(
      ranges_file, [&](const auto& fields) { return fields[0] == name || fields[0] == number; });
  const auto path =
      range.empty() ? std::nullopt : find_program(program, "/usr/bin:/bin:/usr/local/bin");
  if (!path) return {};
  return {*path, std::to_string(getpid()), "0", std::to_string(own), "1", "1", range[1], range[2]};
}

// Only a process that stays outside may run it. It does so once `go` is closed.
pid_t start_mapper(const Strings& command, Pipe& go) {
  if (command.empty()) return -1;
  const std::vector<char*> arguments = c_strings(command);
  const pid_t child = fork();
  if (child != 0) return child;
  go.write.close();
  char nothing = 0;
  close(STDERR_FILENO);
  if (read(go.read.get(), &nothing, 1) == 0) execv(arguments[0], arguments.data());
  _exit(1);
}

bool is_mapped(const char* path) { return !read_file(path).value_or("").empty(); }

}  // namespace

bool enter_namespaces(int more) {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWNS | more) != 0 &&
      (unshare(CLONE_NEWUSER | CLONE_NEWNS | more) != 0 || !map_self(user, group, false)))
    return false;
  return mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0;
}

bool namespaces_allowed(int more) {
  const pid_t child = fork();
  if (child == 0) _exit(enter_namespaces(more) ? 0 : 1);
  return child > 0 && wait_for_child(child) == 0;
}

void become_root() {
  if (may_mount()) return;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  Pipe go = make_pipe();
  const std::array mappers{start_mapper(mapping_command("newuidmap", "/etc/subuid", user), go),
                           start_mapper(mapping_command("newgidmap", "/etc/subgid", group), go)};
  const int failure = unshare(CLONE_NEWUSER) == 0 ? 0 : errno;
  go.write.close();
  for (const pid_t mapper : mappers) {
    if (mapper > 0) wait_for_child(mapper);
  }
  const bool mapped = failure == 0 &&
                      (is_mapped("/proc/self/uid_map") ||
                       write_setting("/proc/self/uid_map", fmt::format("0 {} 1", user))) &&
                      (is_mapped("/proc/self/gid_map") ||
                       (write_setting("/proc/self/setgroups", "deny") &&
                        write_setting("/proc/self/gid_map", fmt::format("0 {} 1", group))));
  if (mapped && may_mount()) return;
  throw Error{Code::forbidden, "this machine allows you no user namespace, which images need"}.hint(
      "an administrator can allow them with the settings user.max_user_namespaces, "
      "kernel.unprivileged_userns_clone or kernel.apparmor_restrict_unprivileged_userns; or run "
      "without --image");
}

bool has_many_users() {
  const auto is_wide = [](const char* path) {
    const std::string text = read_file(path).value_or("");
    return std::ranges::count(text, '\n') > 1 || !text.ends_with(" 1\n");
  };
  return is_wide("/proc/self/uid_map") && is_wide("/proc/self/gid_map");
}

bool in_first_user_namespace() {
  return contains(read_file("/proc/self/uid_map").value_or("4294967295"), "4294967295");
}

void remove_owned_tree(const std::string& path) {
  try {
    remove_tree(path);
  } catch (const Error&) {
    if (may_mount() ||
        !run_program({.arguments = {sibling_program("sortie-runner"), "remove", path},
                      .environment = own_environment(),
                      .patience = 1h})
             .succeeded())
      throw;
  }
}

void bind_mount(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0)
    throw system_error("mount on", target);
}

void make_read_only(const std::string& target, bool with_submounts) {
  mount_attr change{};
  change.attr_set = MOUNT_ATTR_RDONLY;
  const unsigned scope = with_submounts ? AT_RECURSIVE : 0;
  if (mount_setattr(AT_FDCWD, target.c_str(), scope, &change, sizeof change) == 0) return;
  // Before Linux 5.12. A user namespace has to repeat the flags that it may not drop.
  struct statvfs disk{};
  statvfs(target.c_str(), &disk);
  const unsigned long kept = disk.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
  if (mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr) !=
      0)
    throw system_error("write-protect", target);
}

void raise_loopback() {
  const Fd control{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  ifreq request{};
  std::string_view{"lo"}.copy(request.ifr_name, 2);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  if (ioctl(control.get(), SIOCSIFFLAGS, &request) != 0)
    throw system_error("bring up the loopback network");
}

}  // namespace sortie
