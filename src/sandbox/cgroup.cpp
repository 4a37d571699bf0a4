#include "sandbox/cgroup.hpp"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

bool write_control(const std::string& group, std::string_view file, std::string_view text) {
  return write_setting(join_path(group, file), text);
}

// The folders of this process's own groups, the best first.
Strings own_groups() {
  Strings groups;
  const std::string listing = read_file("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(listing, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 3 || contains(fields[2], "/..")) continue;
    if (fields[1].empty()) {
      groups.insert(groups.begin(), {fmt::format("/sys/fs/cgroup{}", fields[2]),
                                     fmt::format("/sys/fs/cgroup/unified{}", fields[2])});
    } else if (fields[1] == "pids" || fields[1] == "freezer") {
      groups.push_back(fmt::format("/sys/fs/cgroup/{}{}", fields[1], fields[2]));
    }
  }
  return groups;
}

// A job may have made groups of its own inside.
void for_each_group(const std::string& path, const auto& visit) {
  for (const std::string& name : list_folder(path)) {
    if (is_folder(join_path(path, name))) for_each_group(join_path(path, name), visit);
  }
  visit(path);
}

clone_args arguments_for(const Fd& group) {
  clone_args arguments{};
  arguments.flags = CLONE_INTO_CGROUP;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = static_cast<uint64_t>(group.get());
  return arguments;
}

// glibc has no clone3(), and a child on its parent's stack must not return from syscall().
[[gnu::noinline]] long clone_briefly(clone_args arguments, const std::function<void()>& child) {
  long result = SYS_clone3;
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  arguments.flags |= CLONE_VM | CLONE_VFORK;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(&arguments), "S"(sizeof arguments)
               : "rcx", "r11", "memory");
#else
  result = syscall(result, &arguments, sizeof arguments);
#endif
  if (result != 0) return std::max(result, -1L);
  child();
  _exit(127);
}

}  // namespace

std::optional<Cgroup> Cgroup::create(std::string_view name) {
  for (const std::string& parent : own_groups()) {
    if (access(join_path(parent, "cgroup.procs").c_str(), W_OK) != 0) continue;
    std::string path = join_path(parent, name);
    if (mkdir(path.c_str(), 0755) == 0 || errno == EEXIST) return Cgroup{std::move(path)};
  }
  return std::nullopt;
}

pid_t Cgroup::fork_into() const {
  const Fd folder = try_open(AT_FDCWD, path_, O_PATH | O_DIRECTORY);
  clone_args arguments = arguments_for(folder);
  return static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
}

pid_t Cgroup::vfork_into(const std::function<void()>& child) const {
  const Fd folder = try_open(AT_FDCWD, path_, O_PATH | O_DIRECTORY);
  return static_cast<pid_t>(clone_briefly(arguments_for(folder), child));
}

void Cgroup::join() const {
  // Version 1 moves one thread without the global lock, which takes milliseconds.
  if (!write_control(path_, "tasks", "0")) write_control(path_, "cgroup.procs", "0");
}

std::vector<pid_t> Cgroup::members() const {
  std::vector<pid_t> pids;
  for_each_group(path_, [&](const std::string& group) {
    std::string listing;
    try {
      listing = read_file(join_path(group, "cgroup.procs")).value_or("");
    } catch (const Error&) {
      // It was removed meanwhile, or holds only threads.
    }
    for (const std::string_view line : split(listing, '\n')) {
      // A process of another pid namespace shows as 0.
      if (const auto pid = to_integer(line); pid > 0) pids.push_back(static_cast<pid_t>(*pid));
    }
  });
  return pids;
}

void Cgroup::kill_all() const {
  if (write_control(path_, "cgroup.kill", "1")) return;
  for (const pid_t pid : members()) kill(pid, SIGKILL);
}

void Cgroup::destroy() const {
  Backoff pause{1ms, 100ms};
  while (rmdir(path_.c_str()) != 0 && errno == EBUSY) {
    kill_all();
    for_each_group(path_, [](const std::string& group) { rmdir(group.c_str()); });
    std::this_thread::sleep_for(pause.next());
  }
}

}  // namespace sortie
