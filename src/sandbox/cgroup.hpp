#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sortie {

// A control group for one attempt's processes, from which none can slip out by forking.
class Cgroup {
 public:
  // The name is taken below the caller's own group, so the caller's limits go on applying: in
  // version 2, else in version 1's pids or freezer hierarchy. Nothing where that is not allowed.
  static std::optional<Cgroup> create(std::string_view name);
  explicit Cgroup(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // Like fork(), with the child in the group from its first instruction; -1 where the kernel
  // cannot. The child may only make system calls.
  pid_t fork_into() const;
  // The same, but where it can the child borrows the caller's memory, as after vfork(), which saves
  // copying it. `child` must end in exec or _exit.
  pid_t vfork_into(const std::function<void()>& child) const;
  // For a process of one thread.
  void join() const;

  std::vector<pid_t> members() const;
  void kill_all() const;
  // Kills what is left in it, waits for that to end, and removes it.
  void destroy() const;

 private:
  std::string path_;
};

}  // namespace sortie
