#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace sortie {

using Environment = std::map<std::string, std::string>;

Environment own_environment();
// Nothing if it is unset or empty.
std::optional<std::string> variable(const char* name);
// As NAME=VALUE.
Strings assignments(const Environment& environment);
// What exec takes; it points into `strings`.
std::vector<char*> c_strings(const Strings& strings);

// Soft resource limits, by names such as "nofile"; -1 stands for none.
using ResourceLimits = std::map<std::string, int64_t>;
ResourceLimits own_limits();
// As far as the hard limits allow. It only makes system calls.
void set_own_limits(const ResourceLimits& limits);

std::string host_name();
// As uname gives it: "x86_64".
std::string machine_name();
std::string own_program();
// The first executable file of that name in the colon-separated `search_path`.
std::optional<std::string> find_program(std::string_view name, std::string_view search_path);
// Another of Sortie's programs: beside this one, else on the PATH.
std::string sibling_program(std::string_view name);

struct Spawn {
  Strings arguments;  // the first is the program's path
  Environment environment;
  // Become 0, 1, 2 and so on; -1 stands for /dev/null, as do missing standard ones.
  std::vector<int> descriptors;
  bool own_session = false;
  std::string name;    // what it is told that it is called; its path if empty
  std::string folder;  // where it starts; the current one if empty
};
// The child starts with default signal handling.
pid_t spawn(const Spawn& how);
// Returns the wait status.
int wait_for_child(pid_t child);

// For the start of a daemon, which must not keep its caller's pipes and locks open: closes every
// descriptor above 2 but `kept`, and keeps that one from children.
void close_inherited_descriptors(int kept);
// Opens /dev/null on any of 0, 1 and 2 that is closed, so that no file takes its place.
void ensure_standard_descriptors();
// Blocks the signals in this thread and those that it starts, and delivers them by a descriptor.
Fd signal_descriptor(std::initializer_list<int> signals);
// The next signal that waits there, or 0.
int take_signal(int descriptor);
// "SIGKILL"
std::string signal_name(int signal);

struct ProcessStatus {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t session = 0;
  int64_t start = 0;  // in clock ticks since boot
  bool ended = false;
  int64_t ticks = 0;  // of CPU time, with that of the children that it has reaped
};
std::optional<ProcessStatus> process_status(pid_t pid);
std::vector<ProcessStatus> all_processes();

// Names one process for ever, although pids are used again.
struct ProcessId {
  std::string boot;
  pid_t pid = 0;
  int64_t start = 0;

  static std::optional<ProcessId> of(pid_t pid);
  // Whether it was started on this machine, since its last boot.
  bool of_this_boot() const;
  bool alive() const;
};
BOOST_DESCRIBE_STRUCT(ProcessId, (), (boot, pid, start))

// Readable once the process ends. Empty on kernels before 5.3, or if it is gone.
Fd watch_process(pid_t pid);

}  // namespace sortie
