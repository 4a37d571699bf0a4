#include "sandbox/restraints.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

constexpr int64_t cpu_period = 100'000;

// In a file with lines of a name and a number.
int64_t counter(const std::string& path, std::string_view name) {
  const std::string text = "\n" + read_file(path).value_or("");
  const size_t at = text.find(fmt::format("\n{} ", name));
  if (at == std::string::npos) return 0;
  const size_t start = at + name.size() + 2;
  return to_integer(text.substr(start, text.find('\n', start) - start)).value_or(0);
}

int64_t machine_kills() { return counter("/proc/vmstat", "oom_kill"); }

bool lists(const std::string& path, std::string_view controller) {
  const std::string text = read_file(path).value_or("");
  return std::ranges::count(split(trim(text), ' '), controller) > 0;
}

// In version 2 a group that holds processes can give no controller to groups beneath it. The kernel
// would take cpu and pids, and then let no process into those groups.
bool can_give(const std::string& group, std::string_view controller) {
  const std::string control = join_path(group, "cgroup.subtree_control");
  const bool is_root = !exists(join_path(group, "cgroup.type"));
  return (is_root || read_file(join_path(group, "cgroup.procs"), 1) == "") &&
         access(join_path(group, "cgroup.procs").c_str(), W_OK) == 0 &&
         (lists(control, controller) ||
          (lists(join_path(group, "cgroup.controllers"), controller) &&
           write_setting(control, fmt::format("+{}", controller))));
}

bool has_limits(const std::string& group) {
  return std::ranges::any_of(std::array{"memory.max", "cpu.max"}, [&](const char* file) {
    return !read_file(join_path(group, file)).value_or("max").starts_with("max");
  });
}

}  // namespace

Restraints::Restraints(const Wish& wish, const std::string& name, const Place& place,
                       const std::function<void(const std::string&)>& record)
    : name_(name), place_(place), record_(record) {
  const auto put = [](const std::optional<Group>& group, std::string_view file, const auto& value) {
    return group && write_setting(join_path(group->path, file), fmt::format("{}", value));
  };
  Strings loose;
  if (wish.memory) {
    const auto group = group_for("memory");
    const bool unified = group && group->unified;
    if (!put(group, unified ? "memory.max" : "memory.limit_in_bytes", wish.memory->count))
      loose.emplace_back("--memory");
    put(group, unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
        unified ? 0 : wish.memory->count);
  }
  if (wish.cpus) {
    const auto group = group_for("cpu");
    const int64_t quota = std::max<int64_t>(1000, wish.cpus->count * cpu_period / Cpus::scale);
    const bool done =
        group && group->unified
            ? put(group, "cpu.max", fmt::format("{} {}", quota, cpu_period))
            : put(group, "cpu.cfs_period_us", cpu_period) && put(group, "cpu.cfs_quota_us", quota);
    if (!done) loose.emplace_back("--cpus");
  }
  if (wish.processes && !put(group_for("pids"), "pids.max", *wish.processes))
    loose.emplace_back("--processes");
  if (loose.empty()) return;
  notices_.push_back(
      fmt::format("{} {} not enforced, as this machine gives you no control group for that; "
                  "'sortie doctor' says how to get one",
                  loose.size() < 3 ? join(loose, " and ") : "--memory, --cpus and --processes",
                  loose.size() > 1 ? "are" : "is"));
}

Restraints::~Restraints() {
  for (const Group& group : groups_) Cgroup{group.path}.destroy();
}

std::optional<Restraints::Group> Restraints::group_for(std::string_view controller) {
  std::optional<Group> parent;
  const std::string listing = read_file(place_.own).value_or("");
  for (const std::string_view line : split(listing, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 3 || contains(fields[2], "/..")) continue;
    const std::string path{place_.delegated.empty() ? fields[2] : place_.delegated};
    if (std::ranges::count(split(fields[1], ','), controller) > 0) {
      parent = {normal_path(fmt::format("{}/{}/{}", place_.root, controller, path)), false};
      break;
    }
    if (!fields[1].empty()) continue;
    const std::string own = normal_path(place_.root + "/" + path), above{parent_of(own)};
    // A process is in one group of version 2, so the first choice stands for all controllers.
    if (const auto made = std::ranges::find(groups_, true, &Group::unified);
        made != groups_.end()) {
      if (can_give(std::string{parent_of(made->path)}, controller)) return *made;
    } else if (can_give(own, controller)) {
      parent = {own, true};
    } else if (place_.delegated.empty() && own != place_.root && !has_limits(own) &&
               can_give(above, controller)) {
      parent = {above, true};  // beside the caller's, which has no limit to escape from
    }
  }
  if (!parent) return std::nullopt;
  const Group group{join_path(parent->path, name_), parent->unified};
  record_(group.path);
  if (mkdir(group.path.c_str(), 0755) != 0 && errno != EEXIST) return std::nullopt;
  groups_.push_back(group);
  return group;
}

Strings Restraints::entrances() const {
  Strings files;
  // Version 1 moves one thread without the global lock, which takes milliseconds.
  for (const Group& group : groups_)
    files.push_back(join_path(group.path, group.unified ? "cgroup.procs" : "tasks"));
  return files;
}

void Restraints::watch_machine() { machine_kills_ = machine_kills(); }

Strain Restraints::strain() const {
  Strain strain{.machine_kills = machine_kills_ ? machine_kills() - *machine_kills_ : 0};
  for (const Group& group : groups_) {
    strain.memory_kills += counter(
        join_path(group.path, group.unified ? "memory.events" : "memory.oom_control"), "oom_kill");
    strain.refused_forks += counter(join_path(group.path, "pids.events"), "max");
  }
  return strain;
}

}  // namespace sortie
